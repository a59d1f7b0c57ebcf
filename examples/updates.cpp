// Every rank adds to random words of a table that is spread over all. It names the words by their
// indices in the whole table, and Transom sorts them by owner. No rank knows what is coming to it,
// so there is nothing to receive, and one fence ends a round.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

constexpr std::size_t words = 10'007;
constexpr std::size_t count = 20'000;  // of each rank's updates

struct Updates {
  explicit Updates(int rank) {
    std::mt19937_64 random(static_cast<unsigned>(rank));
    std::ranges::generate(indices, [&] { return random() % words; });
    std::ranges::generate(values, random);
  }

  std::vector<std::size_t> indices = std::vector<std::size_t>(count);
  std::vector<std::uint64_t> values = std::vector<std::uint64_t>(count);
};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const transom::DistributedArray<std::uint64_t> table(area, {words}, {.name = "table"});
  transom::Engine dma(area);

  const Updates own(area.rank());
  dma.accumulate(table.select(own.indices), own.values, transom::Op::sum);
  dma.fence();

  std::vector<std::uint64_t> serial(words);
  for (int rank = 0; rank < area.size(); ++rank) {
    const Updates one(rank);
    for (std::size_t i = 0; i < count; ++i) serial[one.indices[i]] += one.values[i];
  }
  const transom::Box<1> mine = table.block(area.rank());
  const bool right =
      std::ranges::equal(table.span(), std::span(serial).subspan(mine.start[0], mine.extent[0]));
  std::printf("updates on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
