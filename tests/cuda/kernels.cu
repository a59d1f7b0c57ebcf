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

}  // namespace transom::test
