// heat.cpp on GPUs. The halo takes its place in the stream between the two kernels of a step, and
// nothing synchronizes the stream until the last.
#include <transom/cuda.hpp>

#include <cmath>
#include <cstdio>
#include <numbers>
#include <vector>

constexpr unsigned n = 16;  // cells along each axis, on each rank
constexpr unsigned row = n + 2;
constexpr unsigned plane = row * row;
constexpr unsigned threads = 256;
constexpr double rate = 0.125;
constexpr int steps = 50;

enum class Cells { inner, outer };

__global__ void diffuse(double* next, const double* u, Cells which) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned i = 1 + cell / (n * n), j = 1 + cell / n % n, k = 1 + cell % n;
  const bool is_outer = i == 1 || i == n || j == 1 || j == n || k == 1 || k == n;
  if (is_outer != (which == Cells::outer)) return;
  const unsigned c = i * plane + j * row + k;
  const double around = u[c - plane] + u[c + plane] + u[c - row] + u[c + row] + u[c - 1] + u[c + 1];
  next[c] = u[c] + rate * (around - 6 * u[c]);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::use_nearest_device(MPI_COMM_WORLD);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::DeviceWindowArea gpu(area);
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  transom::StreamEngine dma(gpu, stream);

  transom::Grid<3> grid{.interior = {n, n, n},
                        .width = {1, 1, 1},
                        .periodic = {true, true, true},
                        .faces_only = true};
  MPI_Dims_create(area.size(), 3, grid.ranks.data());
  transom::Halo halo(dma, grid);

  const auto wave = [&](std::size_t axis, std::size_t cell) {
    const double place = grid.coordinates(area.rank())[axis] + static_cast<double>(cell) / n;
    return std::sin(2 * std::numbers::pi * place / grid.ranks[axis]);
  };
  std::vector<double> initial(std::size_t{n} * n * n);
  for (std::size_t c = 0; c < initial.size(); ++c) {
    initial[c] = wave(0, c / n / n) * wave(1, c / n % n) * wave(2, c % n);
  }
  const auto interior = [&](transom::SharedBuffer<double>& field) {
    return field.view().shape(grid.extents()).box(grid.width, grid.interior);
  };
  auto u = gpu.allocate<double>(grid.cells());
  auto next = gpu.allocate<double>(grid.cells());
  dma.copy(interior(u), initial);

  constexpr unsigned blocks = n * n * n / threads;
  for (int step = 0; step < steps; ++step) {
    halo.start(u);
    diffuse<<<blocks, threads, 0, stream>>>(next.data(), u.data(), Cells::inner);
    halo.finish();
    diffuse<<<blocks, threads, 0, stream>>>(next.data(), u.data(), Cells::outer);
    std::swap(u, next);
  }
  std::vector<double> result(initial.size());
  dma.copy(result, interior(u));
  dma.synchronize();

  double decay = 1;
  for (const int ranks : grid.ranks)
    decay -= 2 * rate * (1 - std::cos(2 * std::numbers::pi / ranks / n));
  double error = 0;
  for (std::size_t c = 0; c < result.size(); ++c) {
    error += std::abs(result[c] - initial[c] * std::pow(decay, steps));
  }
  const bool right = error < 1e-9;
  std::printf("heat on rank %d's GPU: %s\n", area.rank(), right ? "right" : "WRONG");
  cudaStreamDestroy(stream);
  MPI_Finalize();
  return right ? 0 : 1;
}
