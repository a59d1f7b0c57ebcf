// Counts the paths across a lattice: each cell is the sum of the one above and the one to its left.
// Each rank has a band of rows. It starts on a tile as soon as the rank above has sent the row over
// it, so all ranks work at once along a diagonal front.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <span>
#include <vector>

constexpr std::size_t rows = 50;  // on each rank
constexpr std::size_t tile = 64;
constexpr std::size_t tiles = 32;

/// Moves `line` down through as many rows as `left` has, and `left` across as many columns.
void sweep(std::span<std::uint64_t> line, std::span<std::uint64_t> left) {
  for (std::uint64_t& cell : left) {
    for (std::uint64_t& above : line) cell = above += cell;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const int rank = area.rank();
  const bool is_last = rank == area.size() - 1;

  auto line = area.allocate<std::uint64_t>(tiles * tile, {.name = "line"});
  const auto arrived = area.signal();
  transom::Engine dma(area);

  if (rank == 0) std::ranges::fill(line.span(), 1);
  std::vector<std::uint64_t> left(rows, 1);
  for (std::size_t t = 0; t < tiles; ++t) {
    if (rank > 0) dma.wait(arrived, t + 1);
    const auto part = line.span().subspan(t * tile, tile);
    sweep(part, left);
    if (!is_last) dma.put(line.on(rank + 1).slice(t * tile, tile), part, arrived);
  }

  std::vector<std::uint64_t> serial(tiles * tile, 1);
  left.assign(rows * static_cast<std::size_t>(rank + 1), 1);
  sweep(serial, left);
  const bool right = std::ranges::equal(line.span(), serial);
  std::printf("wavefront on rank %d: %s\n", rank, right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
