// Squares a matrix whose blocks are dealt out to the ranks. Each rank draws a product of two blocks
// from one counter, gets the two, multiplies them, and adds the result to its owner's block. A rank
// that is slow just draws fewer.
#include <transom/mpi.hpp>

#include <array>
#include <cstdio>

constexpr std::size_t edge = 16;   // of a block
constexpr std::size_t blocks = 4;  // along each axis
using Block = std::array<double, edge * edge>;

double entry(std::size_t row, std::size_t column) {
  return static_cast<double>((3 * row + 5 * column) % 11);
}

Block multiply(const Block& a, const Block& b) {
  Block product{};
  for (std::size_t c = 0; c < product.size(); ++c) {
    for (std::size_t k = 0; k < edge; ++k)
      product[c] += a[c / edge * edge + k] * b[k * edge + c % edge];
  }
  return product;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const auto rank = static_cast<std::size_t>(area.rank());
  const auto ranks = static_cast<std::size_t>(area.size());
  const std::size_t own_cells = (blocks * blocks + ranks - 1 - rank) / ranks * edge * edge;
  auto matrix = area.allocate<double>(own_cells);
  auto square = area.allocate<double>(own_cells);
  auto next_task = area.allocate<std::size_t>(rank == 0 ? 1 : 0);
  transom::Engine dma(area);

  const auto block_of = [&](transom::SharedBuffer<double>& all, std::size_t i, std::size_t j) {
    const std::size_t number = i * blocks + j;
    return all.on(static_cast<int>(number % ranks))
        .slice(number / ranks * edge * edge, edge * edge);
  };
  const auto for_each_own_cell = [&](auto visit) {
    for (std::size_t c = 0; c < own_cells; ++c) {
      const std::size_t number = c / (edge * edge) * ranks + rank;
      visit(c, number / blocks * edge + c / edge % edge, number % blocks * edge + c % edge);
    }
  };
  for_each_own_cell(
      [&](std::size_t c, std::size_t i, std::size_t j) { matrix.span()[c] = entry(i, j); });
  dma.fence();

  for (std::size_t task = 0;
       (task = dma.fetch_add(next_task.on(0), 1)) < blocks * blocks * blocks;) {
    const std::size_t i = task / (blocks * blocks), j = task / blocks % blocks, k = task % blocks;
    Block a;
    Block b;
    dma.get(a, block_of(matrix, i, k));
    dma.get(b, block_of(matrix, k, j));
    dma.flush();
    const Block product = multiply(a, b);
    dma.accumulate(block_of(square, i, j), product, transom::Op::sum).wait_source();
  }
  dma.fence();

  bool right = true;
  for_each_own_cell([&](std::size_t c, std::size_t i, std::size_t j) {
    double serial = 0;
    for (std::size_t k = 0; k < blocks * edge; ++k) serial += entry(i, k) * entry(k, j);
    right = right && square.span()[c] == serial;
  });
  std::printf("tasks on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
