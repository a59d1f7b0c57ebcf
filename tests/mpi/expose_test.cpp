#include "support/world.hpp"

namespace transom::test {
namespace {

using Exposed = WithArea;

TEST_F(Exposed, ArraysTakeEveryKindOfCopy) {
  std::vector<int> array(100'000 + me, -1);
  const auto inner = std::span(array).subspan(3, array.size() - 4);
  auto exposed = area.expose(inner, {.name = "array"});
  const Signal arrived = area.signal();
  EXPECT_EQ(exposed.data(), inner.data());
  EXPECT_EQ(exposed.span(rank).data(), inner.data());
  const auto there = exposed.on(next);
  EXPECT_EQ(there.size(), 99'996 + static_cast<std::size_t>(next));

  const auto sent = counting(90'000, rank);
  dma.put(there.slice(0, 6).shape(3, 2).box({0, 0}, {3, 1}), view(sent).slice(0, 3));
  dma.put_value(there.slice(there.size() - 1, 1), 77);
  dma.put(there.slice(6, sent.size()), sent, arrived);
  dma.wait(arrived, 1);
  EXPECT_EQ(std::vector(array.begin() + 2, array.begin() + 9),
            (std::vector{-1, previous, -1, previous + 1, -1, previous + 2, -1}));
  EXPECT_TRUE(std::ranges::equal(inner.subspan(6, sent.size()), counting(90'000, previous)));
  EXPECT_EQ(inner.back(), 77);
  EXPECT_EQ(array.back(), -1);

  std::vector<int> got(sent.size());
  dma.get(got, there.slice(6, sent.size()));
  dma.fence();
  EXPECT_TRUE(got == sent);
}

// Open MPI 4.1 crashes in a 64-bit compare-and-swap on such a window within a node.
TEST_F(Exposed, WordsTakeAtomicsFromAllRanks) {
  std::array<std::int64_t, 2> words{};
  auto exposed = area.expose(words);
  const auto word = exposed.on(0).slice(1, 1);
  const std::array<std::int64_t, 1> one{1};
  for (int i = 0; i < 30; ++i) {
    dma.accumulate(word, one, Op::sum);
    for (std::int64_t seen = dma.fetch_add(word, 1) + 1, held = 0;
         (held = dma.compare_exchange(word, seen, seen + 1)) != seen;) {
      seen = held;
    }
  }
  dma.fence();
  EXPECT_EQ(words[1], rank == 0 ? 90 * size : 0);
}

TEST_F(Exposed, MemoryMayBeConstOrEmpty) {
  const auto table = counting(rank == last ? 12 : 0, 5.0);
  const SharedBuffer<const double> exposed = area.expose(view(table).shape(table.size() / 4, 4));
  std::array<double, 2> got{};
  dma.get(got, exposed.on(last).slice(10, 2));
  dma.fence();
  EXPECT_EQ(got, (std::array{15.0, 16.0}));
}

TEST_F(Exposed, WindowsGoOnceAllRanksHaveDroppedThem) {
  std::vector<char> memory(10);
  area.trim();
  const std::size_t before = spy::counts().windows_live;
  for (int round = 0; round < 3; ++round) {
    const auto exposed = area.expose(memory);
    EXPECT_LE(spy::counts().windows_live, before + 1);
    EXPECT_EQ(area.statistics().bytes_in_use, 0U);
  }
  area.trim();
  EXPECT_EQ(spy::counts().windows_live, before);
}

// Without care, siblings collide on a file name in Open MPI 4.1.
TEST_F(Exposed, ArraysWorkOnSiblingCommunicators) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  WindowArea sibling(half);
  MPI_Comm_free(&half);
  Engine engine(sibling);
  for (int round = 1; round <= 4; ++round) {
    std::array<int, 1> word{};
    barrier();
    const auto exposed = sibling.expose(word);
    engine.put_value(exposed.on((sibling.rank() + 1) % sibling.size()), round + 10 * (rank % 2));
    engine.fence();
    EXPECT_EQ(word[0], round + 10 * (rank % 2));
  }
  sibling.close();
}

TEST_F(Exposed, ViewsThatCannotBeAreRefusedOnEveryRank) {
  std::vector<int> memory(6);
  auto buffer = area.allocate<int>(6, {.name = "pooled"});
  const auto grid = view(memory).shape(2, 3);
  EXPECT_ERROR(InvalidArgument, area.expose(rank == last ? grid.transpose() : grid),
               "on rank " + std::to_string(last), "contiguous");
  EXPECT_ERROR(InvalidArgument, area.expose(buffer), "application's own", "pooled");
  const auto exposed = area.expose(memory);
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, exposed.span(next), "Use on(");
  }
}

}  // namespace
}  // namespace transom::test
