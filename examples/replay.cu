// A time step that is captured into a CUDA graph once, and then replayed with no call of Transom's.
// Each step moves a periodic row of cells one place to the right, across the ranks.
#include <transom/cuda.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

constexpr int n = 64;  // cells on each rank
constexpr int steps = 100;

__global__ void advect(int* next, const int* u) { next[1 + threadIdx.x] = u[threadIdx.x]; }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::use_nearest_device(MPI_COMM_WORLD);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::DeviceWindowArea gpu(area);
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  transom::StreamEngine dma(gpu, stream);

  transom::Halo halo(dma, transom::Grid<1>{{area.size()}, {n}, {1}, {true}});
  auto u = gpu.allocate<int>(n + 2);
  auto next = gpu.allocate<int>(n + 2);
  std::vector<int> cells(n);
  std::iota(cells.begin(), cells.end(), n * area.rank());
  dma.copy(u.view().slice(1, n), cells);

  const auto two_steps = [&] {
    halo.exchange(u);
    advect<<<1, n, 0, stream>>>(next.data(), u.data());
    halo.exchange(next);
    advect<<<1, n, 0, stream>>>(u.data(), next.data());
  };
  if (gpu.can_capture()) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    two_steps();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUseNodePriority);
    for (int step = 0; step < steps; step += 2) cudaGraphLaunch(executable, stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
  } else {  // cells for another node pass through the host
    for (int step = 0; step < steps; step += 2) two_steps();
  }
  dma.copy(cells, u.view().slice(1, n)).wait();

  bool right = true;
  int place = n * area.rank();
  for (const int cell : cells) right = (cell + steps) % (n * area.size()) == place++ && right;
  std::printf("replay on rank %d's GPU: %s\n", area.rank(), right ? "right" : "WRONG");
  cudaStreamDestroy(stream);
  MPI_Finalize();
  return right ? 0 : 1;
}
