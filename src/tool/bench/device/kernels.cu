#include "tool/bench/device/kernels.hpp"

namespace transom::bench {
namespace {

constexpr unsigned threads = 256;

unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>((count + threads - 1) / threads);
}

__global__ void increment(std::uint64_t* to, const std::uint64_t* from, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i] + 1;
}

__global__ void square_copy(std::uint64_t* to, Square written, const std::uint64_t* from,
                            Square read, unsigned edge) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = i / edge;
  const unsigned column = i % edge;
  if (row >= edge) return;
  to[row * written.row_stride + column * written.column_stride] =
      from[row * read.row_stride + column * read.column_stride];
}

__global__ void gather(std::uint64_t* to, const std::uint64_t* from, const std::uint64_t* list,
                       std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[list[i]];
}

__global__ void scatter(std::uint64_t* to, const std::uint64_t* from, const std::uint64_t* list,
                        std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[list[i]] = from[i];
}

__global__ void computation(std::uint64_t* word, std::size_t amount) {
  std::uint64_t value = *word | 1U;
  for (std::size_t i = 0; i < amount; ++i) value = value * value + 2;
  if (value == 0) *word = 0;  // This never happens, but keeps the loop from being removed.
}

}  // namespace

void launch_gather(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                   const std::uint64_t* list, std::size_t count) {
  gather<<<blocks_for(count), threads, 0, stream>>>(to, from, list, count);
}

void launch_scatter(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                    const std::uint64_t* list, std::size_t count) {
  scatter<<<blocks_for(count), threads, 0, stream>>>(to, from, list, count);
}

void launch_computation(cudaStream_t stream, std::uint64_t* word, std::size_t amount) {
  computation<<<1, 1, 0, stream>>>(word, amount);
}

void launch_increment(cudaStream_t stream, std::uint64_t* to, const std::uint64_t* from,
                      std::size_t count) {
  increment<<<blocks_for(count), threads, 0, stream>>>(to, from, count);
}

void launch_square_copy(cudaStream_t stream, std::uint64_t* to, Square written,
                        const std::uint64_t* from, Square read, std::size_t edge) {
  const unsigned blocks = blocks_for(edge * edge);
  square_copy<<<blocks, threads, 0, stream>>>(to, written, from, read, static_cast<unsigned>(edge));
}

}  // namespace transom::bench
