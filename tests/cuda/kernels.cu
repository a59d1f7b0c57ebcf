#include "cuda/kernels.hpp"

namespace transom::test {
namespace {

constexpr unsigned threads = 64;

__global__ void fill(int* data, std::size_t count, int first, unsigned pause) {
  for (unsigned slept = 0; slept < pause; slept += 100) __nanosleep(100'000);
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x)
    data[i] = first + static_cast<int>(i);
}

__global__ void increment(int* to, const int* from, std::size_t count) {
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i] + 1;
}

__global__ void check(const int* data, std::size_t count, int first, int* wrong) {
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x) {
    if (data[i] != first + static_cast<int>(i)) atomicAdd(wrong, 1);
  }
}

__global__ void diffuse(unsigned* next, const unsigned* now, unsigned edge, bool on_border) {
  const unsigned row = edge + 2;
  for (unsigned cell = threadIdx.x; cell < edge * edge; cell += blockDim.x) {
    const unsigned i = 1 + cell / edge, j = 1 + cell % edge, c = i * row + j;
    if (on_border == (i == 1 || i == edge || j == 1 || j == edge))
      next[c] = diffused(now[c], now[c - row], now[c + row], now[c - 1], now[c + 1]);
  }
}

__global__ void relay(DeviceChannel<int> to_next, DeviceChannel<int> to_previous, const int* inbox,
                      int* outbox, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = threadIdx.x; i < to_next.size(); i += blockDim.x) outbox[i] = inbox[i] + 1;
    to_previous.notify();
    to_previous.wait_next();
    to_next.put(0, outbox, to_next.size());
    to_next.notify();
    to_next.wait_next();
  }
}

__global__ void put(DeviceChannel<int> channel, const int* from, std::size_t count) {
  channel.put(blockIdx.x * count, from + blockIdx.x * count, count);
  channel.notify();
}

__global__ void wait_for(DeviceChannel<int> channel, std::uint64_t signals, unsigned notifier) {
  if (blockIdx.x == notifier) channel.notify();
  channel.wait(signals);
}

}  // namespace

void launch_fill(cudaStream_t stream, int* data, std::size_t count, int first, unsigned pause) {
  fill<<<1, threads, 0, stream>>>(data, count, first, pause);
}

void launch_increment(cudaStream_t stream, int* to, const int* from, std::size_t count) {
  increment<<<1, threads, 0, stream>>>(to, from, count);
}

void launch_check(cudaStream_t stream, const int* data, std::size_t count, int first, int* wrong) {
  check<<<1, threads, 0, stream>>>(data, count, first, wrong);
}

void launch_diffuse(cudaStream_t stream, unsigned* next, const unsigned* now, unsigned edge,
                    bool on_border) {
  diffuse<<<1, threads, 0, stream>>>(next, now, edge, on_border);
}

void launch_relay(cudaStream_t stream, DeviceChannel<int> to_next, DeviceChannel<int> to_previous,
                  const int* inbox, int* outbox, int rounds) {
  relay<<<1, threads, 0, stream>>>(to_next, to_previous, inbox, outbox, rounds);
}

void launch_put(cudaStream_t stream, unsigned blocks, DeviceChannel<int> channel, const int* from,
                std::size_t count) {
  put<<<blocks, threads, 0, stream>>>(channel, from, count);
}

void launch_wait(cudaStream_t stream, unsigned blocks, DeviceChannel<int> channel,
                 std::uint64_t signals, unsigned notifier) {
  wait_for<<<blocks, threads, 0, stream>>>(channel, signals, notifier);
}

}  // namespace transom::test
