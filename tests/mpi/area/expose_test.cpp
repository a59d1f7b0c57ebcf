#include "support/world.hpp"

#include <sys/mman.h>

namespace transom::test {
namespace {

using Exposed = WithArea;

// Such puts travel with addresses of 32 bits where they can.
TEST_F(Exposed, ArraysBeyond4GiBTakeScatteredPuts) {
  SKIP_UNLESS(area.route(next) == Route::message && one_node);  // MPI might pin the pages
  constexpr std::size_t far = (std::size_t{1} << 32U) / sizeof(int);
  constexpr std::size_t bytes = (far + 100) * sizeof(int);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::span array(static_cast<int*>(memory), far + 100);
  {
    const auto exposed = area.expose(array);
    for (std::size_t i = 0; i < 100; i += 2) dma.put_value(exposed.on(next).slice(i, 1), 1);
    for (std::size_t i = 0; i < 100; i += 2) dma.put_value(exposed.on(next).slice(far + i, 1), 2);
    dma.fence();
  }
  EXPECT_EQ(std::ranges::count(array.first(100), 1), 50);
  EXPECT_EQ(std::ranges::count(array.last(100), 2), 50);
  munmap(memory, bytes);
}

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

TEST_F(Exposed, ArraysCostNoWindowEach) {
  const std::size_t count = size <= 2 ? 10'000 : 100;  // more ranks than cores are slow to meet
  std::vector<int> memory(count);
  std::vector<SharedBuffer<int>> buffers;
  buffers.reserve(count);
  const std::size_t before = spy::counts().windows_made;
  for (int& word : memory) buffers.push_back(area.expose(std::span(&word, 1)));
  EXPECT_LE(spy::counts().windows_made, before + 1);
  EXPECT_EQ(area.statistics().bytes_in_use, 0U);
  for (std::size_t i = 0; i < count; ++i) dma.put_value(buffers[i].on(next), static_cast<int>(i));
  dma.fence();
  EXPECT_TRUE(memory == counting(count, 0));
  EXPECT_ERROR(InvalidState, buffers[0].window(), "MPI_Win_create");
}

TEST_F(Exposed, ArraysMayComeAndGoInEveryStep) {
  for (int step = 0; step < (size <= 2 ? 1000 : 30); ++step) {
    std::vector<int> array(10);
    const auto exposed = area.expose(array);
    const auto sent = counting(10, step);
    dma.put(exposed.on(next), sent);
    dma.fence();
    ASSERT_EQ(array, sent);
  }
}

TEST_F(Exposed, ArraysAreLeftAloneOnceDroppedAndLateRequestsFail) {
  SKIP_UNLESS(size > 1);
  constexpr std::size_t length = 30'000;
  std::vector<int> array(length, -1);
  auto exposed = area.expose(array);
  const auto kept = area.allocate<int>(2);
  kept.span(rank)[0] = 7;
  dma.fence();
  if (rank == 0) {
    dma.put_value(exposed.on(last).slice(0, 1), 3);  // a request that holds on to the buffer
    exposed = {};
  }
  barrier();
  if (rank == last) {
    std::vector<int> local(length, 5);
    const auto word = exposed.on(0).slice(1, 1);
    const auto expect_late = [](auto request) {
      EXPECT_ERROR(Error, request(), "rank 0 refused", "exposed array that it has freed");
    };
    expect_late([&] { dma.put_value(word, 1).wait(); });
    expect_late([&] { dma.put(exposed.on(0), local).wait(); });
    expect_late([&] { dma.put(exposed.on(0).step(2), view(local).slice(0, length / 2)).wait(); });
    expect_late([&] { dma.get(local, exposed.on(0)).wait(); });
    expect_late([&] { dma.accumulate_value(word, 1, Op::sum).wait(); });
    expect_late([&] { dma.fetch_add(word, 1); });
    expect_late([&] {
      dma.get(view(local).slice(0, 1), word);
      dma.get(view(local).slice(1, 1), kept.on(0).slice(0, 1));
      dma.flush();
    });
    const auto scatter = [&] {
      for (std::size_t i = 1; i < length; i += 5000) dma.put_value(exposed.on(0).slice(i, 1), 1);
      dma.flush();
    };
    EXPECT_ERROR(Error, scatter(), "refused a request for 4 bytes");
    EXPECT_EQ(local[1], 7);
    EXPECT_EQ(std::ranges::count(local, 5), length - 1);
    std::array<int, 1> pending{};
    dma.get(pending, kept.on(0).slice(0, 1));
    expect_late([&] { dma.put_value(word, 1).wait(); });
    EXPECT_EQ(pending[0], 7);
    Engine(area).put_value(word, 1);
    expect_late([&] { dma.fence(); });
  } else {
    dma.fence();
  }
  EXPECT_EQ(array[0], rank == last ? 3 : -1);
  EXPECT_EQ(std::count(array.begin() + 1, array.end(), -1), length - 1);
}

TEST_F(Exposed, ArraysAreLeftAloneWhenDroppedUnderFire) {
  SKIP_UNLESS(size > 1);
  const std::vector<int> ones(200'000, 1);
  for (int round = 0; round < 5; ++round) {
    std::vector<int> array(ones.size());
    auto exposed = area.expose(array);
    const Signal started = area.signal();
    if (rank == last) {
      dma.put(exposed.on(0), ones, started);
      const auto keep_putting = [&] {
        for (;;) dma.put(exposed.on(0), ones).wait();
      };
      EXPECT_ERROR(Error, keep_putting(), "has freed");
    } else if (rank == 0) {
      dma.wait(started, 1);
      for (int turn = 0; turn < 3 * round; ++turn) dma.progress();
      exposed = {};
      std::ranges::fill(array, 2);
    }
    dma.fence();
    EXPECT_EQ(std::ranges::count(array, rank == 0 ? 2 : 0), std::ssize(array));
  }
}

TEST_F(Exposed, ArraysAreLeftAloneByTheirOwnRanksRequestsOnceDropped) {
  const auto table = area.allocate<int>(10);
  std::ranges::fill(table.span(rank), 7);
  std::vector<int> array(10);
  auto exposed = area.expose(array);
  dma.get(exposed, table.on(next));
  exposed = {};
  EXPECT_EQ(array, std::vector(10, 7));
  std::ranges::fill(array, -1);
  dma.fence();
  EXPECT_EQ(array, std::vector(10, -1));
}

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
