// Blocks flow down a chain of ranks, and each rank adds its own number. Signals replace fences, so
// only neighbours wait for each other: one says "your inbox is full", one "my inbox is free again".
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const int rank = area.rank();
  const int last = area.size() - 1;

  auto inbox = area.allocate<int>(4096, {.name = "inbox"});
  const auto full = area.signal();
  const auto free = area.signal();
  transom::Engine dma(area);

  std::vector<int> block(inbox.size());
  bool right = true;
  for (std::uint64_t step = 0; step < 100; ++step) {
    if (rank == 0) {
      std::ranges::fill(block, static_cast<int>(step));
    } else {
      dma.wait(full, step + 1);
      std::ranges::transform(inbox.span(), block.begin(), [&](int value) { return value + rank; });
      dma.notify(rank - 1, free);
    }
    if (rank < last) {
      dma.wait(free, step);
      dma.put(inbox.on(rank + 1), block, full).wait_source();
    } else {
      const int expected = static_cast<int>(step) + last * (last + 1) / 2;
      right = right && std::ranges::all_of(block, [&](int value) { return value == expected; });
    }
  }

  if (rank == last) std::printf("pipeline: %s\n", right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
