// Rank 0's GPU computes forces, and pushes each rank its share. Every rank's GPU applies them.
// Nothing synchronizes a stream until the last step.
#include <transom/cuda.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr unsigned particles = 4096;  // on each rank
constexpr unsigned threads = 256;

__global__ void compute(float* forces, unsigned step) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned owner = i / particles;
  forces[i] = static_cast<float>(step * (1 + owner));
}

__global__ void apply(float* momenta, const float* forces) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  momenta[i] += forces[i];
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::use_nearest_device(MPI_COMM_WORLD);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::DeviceWindowArea gpu(area);
  const bool produces = gpu.rank() == 0;
  const auto ranks = static_cast<unsigned>(gpu.size());

  auto all_forces = gpu.allocate<float>(produces ? ranks * particles : 0);
  auto forces = gpu.allocate<float>(particles);
  auto momenta = gpu.allocate<float>(particles);
  const transom::Signal arrived = gpu.signal();
  const transom::Signal applied = gpu.signal();

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  transom::StreamEngine dma(gpu, stream);

  constexpr unsigned steps = 100;
  for (unsigned step = 1; step <= steps; ++step) {
    if (produces) {
      compute<<<ranks * particles / threads, threads, 0, stream>>>(all_forces.data(), step);
      dma.wait(applied, std::uint64_t{ranks} *
                            (step - 1));  // or a put could overwrite forces that are in use
      for (std::size_t rank = 0; rank < ranks; ++rank) {
        dma.put(forces.on(static_cast<int>(rank)),
                all_forces.view().slice(rank * particles, particles), arrived);
      }
    }
    dma.wait(arrived, step);
    apply<<<particles / threads, threads, 0, stream>>>(momenta.data(), forces.data());
    dma.notify(0, applied);
  }

  std::vector<float> result(particles);
  dma.copy(result, momenta);
  dma.synchronize();
  const auto expected = 0.5F * steps * (steps + 1) * static_cast<float>(1 + gpu.rank());
  const bool is_right = std::count(result.begin(), result.end(), expected) == particles;
  std::printf("rank %d: the momenta are %s\n", gpu.rank(), is_right ? "right" : "WRONG");

  cudaStreamDestroy(stream);
  MPI_Finalize();
  return is_right ? 0 : 1;
}
