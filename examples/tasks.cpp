// Squares a distributed matrix. Each rank draws a product of two tiles from one counter, gets the
// two, multiplies them, and adds the result to its place. A tile may lie on several ranks, and a
// rank that is slow just draws fewer.
#include <transom/mpi.hpp>

#include <array>
#include <cstdio>

constexpr std::size_t edge = 16;  // of a tile
constexpr std::size_t tiles = 5;  // along each axis
constexpr std::size_t n = tiles * edge;
using Tile = std::array<double, edge * edge>;
using Matrix = transom::DistributedArray<double, 2>;

double entry(std::size_t row, std::size_t column) {
  return static_cast<double>((3 * row + 5 * column) % 11);
}

Tile multiply(const Tile& a, const Tile& b) {
  Tile product{};
  for (std::size_t c = 0; c < product.size(); ++c) {
    for (std::size_t k = 0; k < edge; ++k)
      product[c] += a[c / edge * edge + k] * b[k * edge + c % edge];
  }
  return product;
}

/// Calls `visit(cell, row, column)` for each cell that this rank has.
template <class Visit>
void for_each_own(const Matrix& matrix, int rank, Visit visit) {
  const auto [start, extent] = matrix.block(rank);
  for (std::size_t c = 0; double& cell : matrix.span()) {
    visit(cell, start[0] + c / extent[1], start[1] + c % extent[1]);
    ++c;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const Matrix matrix(area, {n, n});
  const Matrix square(area, {n, n});
  const auto next_task = area.allocate<std::size_t>(1);
  transom::Engine dma(area);
  for_each_own(matrix, area.rank(), [](double& cell, auto i, auto j) { cell = entry(i, j); });
  dma.fence();

  for (std::size_t task = 0; (task = dma.fetch_add(next_task.on(0), 1)) < tiles * tiles * tiles;) {
    const std::size_t i = task / (tiles * tiles), j = task / tiles % tiles, k = task % tiles;
    Tile a;
    Tile b;
    dma.get(a, matrix.box({i * edge, k * edge}, {edge, edge}));
    dma.get(b, matrix.box({k * edge, j * edge}, {edge, edge}));
    dma.flush();
    const Tile product = multiply(a, b);
    dma.accumulate(square.box({i * edge, j * edge}, {edge, edge}), product, transom::Op::sum)
        .wait_source();
  }
  dma.fence();

  bool right = true;
  for_each_own(square, area.rank(), [&](double cell, auto i, auto j) {
    for (std::size_t k = 0; k < n; ++k) cell -= entry(i, k) * entry(k, j);
    right = right && cell == 0;
  });
  std::printf("tasks on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
