/// \file
/// What the tests' "applications" run on their streams.
#pragma once

#include <transom/dma/device_channel.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace transom::test {

/// `data[i] = first + i`, after a pause of that many microseconds.
void launch_fill(cudaStream_t stream, int* data, std::size_t count, int first, unsigned pause = 0);

/// `to[i] = from[i] + 1`.
void launch_increment(cudaStream_t stream, int* to, const int* from, std::size_t count);

/// Adds to `*wrong` for each element that is not `first + i`.
void launch_check(cudaStream_t stream, const int* data, std::size_t count, int first, int* wrong);

/// What a step of `launch_diffuse` makes of a cell and its neighbours. It wraps around, so a single
/// wrong ghost spoils every later step.
__host__ __device__ constexpr unsigned diffused(unsigned cell, unsigned north, unsigned south,
                                                unsigned west, unsigned east) {
  return cell + 2 * north + 3 * south + 5 * west + 7 * east;
}

/// One step on a square of `edge` cells within one layer of ghosts: on its border, or on the rest.
void launch_diffuse(cudaStream_t stream, unsigned* next, const unsigned* now, unsigned edge,
                    bool on_border);

/// One block passes `inbox` on round a ring, `rounds` times, and adds 1 to each element each time.
/// `to_next` leads to the next rank's inbox, and `to_previous` tells that rank that this one is
/// free.
void launch_relay(cudaStream_t stream, DeviceChannel<int> to_next, DeviceChannel<int> to_previous,
                  const int* inbox, int* outbox, int rounds);

/// Block `b` puts `count` elements from `b * count` on, and notifies.
void launch_put(cudaStream_t stream, unsigned blocks, DeviceChannel<int> channel, const int* from,
                std::size_t count);

/// Every block waits for a total of `signals`. Before that, block `notifier` notifies, if it
/// exists.
void launch_wait(cudaStream_t stream, unsigned blocks, DeviceChannel<int> channel,
                 std::uint64_t signals, unsigned notifier = UINT32_MAX);

}  // namespace transom::test
