/// \file
/// The benchmark's own kernels, as an application would write them. nvcc compiles this as C++17.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace transom::bench {

/// `to[i] = from[i] + 1`.
void launch_increment(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                      std::size_t count);

/// `to[i] = from[list[i]]`, and `to[list[i]] = from[i]`.
void launch_gather(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                   const std::uint64_t* list, std::size_t count);
void launch_scatter(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                    const std::uint64_t* list, std::size_t count);

/// One thread multiplies `amount` times. It leaves `word` as it is.
void launch_computation(cudaStream_t stream, std::uint64_t* word, std::size_t amount);

/// The strides of a square of words.
struct Square {
  std::size_t row_stride;
  std::size_t column_stride;
};

void launch_square_copy(cudaStream_t stream, std::uint64_t* to, Square written,
                        const std::uint64_t* from, Square read, std::size_t edge);

}  // namespace transom::bench
