/// \file
/// What the tests' "applications" run on their streams.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace transom::test {

/// `data[i] = first + i`, after a pause of that many microseconds.
void launch_fill(cudaStream_t stream, int* data, std::size_t count, int first, unsigned pause = 0);

/// `to[i] = from[i] + 1`.
void launch_increment(cudaStream_t stream, int* to, const int* from, std::size_t count);

/// Adds to `*wrong` for each element that is not `first + i`.
void launch_check(cudaStream_t stream, const int* data, std::size_t count, int first, int* wrong);

}  // namespace transom::test
