// Heat diffuses in a periodic box. The cells that need no ghosts are updated while the halo is on
// its way. A product of sines keeps its shape, and decays by a known factor in each step.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <vector>

constexpr std::size_t n = 24;  // cells along each axis, on each rank
constexpr std::size_t row = n + 2;
constexpr std::size_t plane = row * row;
constexpr double rate = 0.125;
constexpr int steps = 50;

enum class Cells { inner, outer };

void diffuse(std::vector<double>& next, const std::vector<double>& u, Cells which) {
  const auto update = [&](std::size_t c) {
    const double around =
        u[c - plane] + u[c + plane] + u[c - row] + u[c + row] + u[c - 1] + u[c + 1];
    next[c] = u[c] + rate * (around - 6 * u[c]);
  };
  for (std::size_t i = 1; i <= n; ++i) {
    for (std::size_t j = 1; j <= n; ++j) {
      const std::size_t first = i * plane + j * row + 1;
      const bool is_outer_row = i == 1 || i == n || j == 1 || j == n;
      if (is_outer_row == (which == Cells::outer)) {
        for (std::size_t k = 1; k < n - 1; ++k) update(first + k);
      }
      if (which == Cells::outer) {
        update(first);
        update(first + n - 1);
      }
    }
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);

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
  const auto for_each_cell = [&](auto visit) {
    for (std::size_t c = 0; c < n * n * n; ++c) {
      const std::size_t i = 1 + c / (n * n), j = 1 + c / n % n, k = 1 + c % n;
      visit(i * plane + j * row + k, wave(0, i) * wave(1, j) * wave(2, k));
    }
  };
  std::vector<double> u(grid.cells());
  std::vector<double> next(grid.cells());
  for_each_cell([&](std::size_t c, double initial) { u[c] = initial; });

  for (int step = 0; step < steps; ++step) {
    halo.start(u);
    diffuse(next, u, Cells::inner);
    halo.finish();
    diffuse(next, u, Cells::outer);
    std::swap(u, next);
  }

  double decay = 1;
  for (const int blocks : grid.ranks)
    decay -= 2 * rate * (1 - std::cos(2 * std::numbers::pi / blocks / n));
  double error = 0;
  for_each_cell([&](std::size_t c, double initial) {
    error += std::abs(u[c] - initial * std::pow(decay, steps));
  });
  const bool right = error < 1e-9;
  std::printf("heat on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
