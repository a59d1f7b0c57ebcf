// Every rank adds to random words of a table that is spread over all. No rank knows what is coming
// to it, so there is nothing to receive, and one fence ends a round. That is the short way, not the
// fast one: each update is an atomic. docs/performance.md compares it with sorting by owner.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

constexpr std::size_t words = 4096;  // on each rank
constexpr int updates = 20'000;      // from each rank

template <class Update>
void generate(int source, int ranks, Update update) {
  std::mt19937_64 random(static_cast<unsigned>(source));
  for (int i = 0; i < updates; ++i) {
    const std::uint64_t value = random();
    update(static_cast<int>(value / words % static_cast<unsigned>(ranks)), value % words, value);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  auto table = area.allocate<std::uint64_t>(words, {.name = "table"});
  transom::Engine dma(area);

  generate(area.rank(), area.size(), [&](int owner, std::size_t word, std::uint64_t value) {
    dma.accumulate_value(table.on(owner).slice(word, 1), value, transom::Op::sum);
  });
  dma.fence();

  std::vector<std::uint64_t> serial(words);
  for (int source = 0; source < area.size(); ++source) {
    generate(source, area.size(), [&](int owner, std::size_t word, std::uint64_t value) {
      if (owner == area.rank()) serial[word] += value;
    });
  }
  const bool right = std::ranges::equal(table.span(), serial);
  std::printf("updates on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
