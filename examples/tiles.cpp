// Streams the tiles of a large matrix through the fastest memory there is: while one tile is
// summed, the next is on its way. It needs no MPI.
#include <transom/core.hpp>

#include <array>
#include <cstdio>
#include <numeric>

int main() {
  constexpr std::size_t rows = 2000;
  constexpr std::size_t columns = 3000;
  constexpr std::size_t edge = 256;

  transom::HostArea large({.pages = transom::Pages::transparent_huge});
  auto matrix = large.allocate<double>(rows * columns, {.name = "matrix"});
  std::iota(matrix.span().begin(), matrix.span().end(), 1.0);

  transom::NumaArea fast(transom::Placement::best(transom::Merit::bandwidth));
  std::array rooms{fast.allocate<double>(edge * edge), fast.allocate<double>(edge * edge)};

  transom::LocalEngine dma;
  const transom::Tiling tiles(matrix.view().shape(rows, columns), {edge, edge});
  const auto fetch = [&](std::size_t number) {  // border tiles are padded with zeros
    return dma.copy(tiles.pad(number, rooms.at(number % 2)), tiles[number]);
  };

  double sum = 0;
  transom::Request next = fetch(0);
  for (std::size_t number = 0; number < tiles.size(); ++number) {
    next.wait();
    if (number + 1 < tiles.size()) next = fetch(number + 1);
    const auto tile = rooms.at(number % 2).span();
    sum = std::accumulate(tile.begin(), tile.end(), sum);
  }

  constexpr double cells = rows * columns;
  const bool is_right = sum == cells * (cells + 1) / 2;
  std::printf("%zu tiles through NUMA node %u: the sum is %s\n", tiles.size(), fast.nodes()[0],
              is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
}
