// A lookup table that all ranks read takes memory once on each node. The node's ranks share the
// work of filling it, and then read it with plain loads.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <span>

constexpr std::size_t entries = 1'000'000;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const std::span<const int> node = area.node_ranks();
  const int keeper = node.front();
  auto memory = area.allocate<double>(area.rank() == keeper ? entries : 0, {.name = "roots"});
  const std::span<double> roots = memory.span(keeper);

  const auto share = static_cast<std::size_t>(std::ranges::find(node, area.rank()) - node.begin());
  for (std::size_t i = entries * share / node.size(); i < entries * (share + 1) / node.size();
       ++i) {
    roots[i] = std::sqrt(i);
  }
  transom::Engine(area).fence();

  bool right = true;
  for (std::size_t i = 0; i * i < entries; ++i)
    right = right && roots[i * i] == static_cast<double>(i);
  std::printf("table on rank %d, kept by rank %d: %s\n", area.rank(), keeper,
              right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
