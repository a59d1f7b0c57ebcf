#include "support/world.hpp"

namespace transom::test {
namespace {

using Signals = WithArea;
using Fences = WithArea;

TEST_F(Signals, CountAllTheirSenders) {
  const Signal signal = area.signal();
  EXPECT_TRUE(dma.test(signal, 0));
  EXPECT_FALSE(dma.test(signal, 1));
  dma.fence();
  for (int i = 0; i < 200; ++i) dma.notify(0, signal);
  if (rank == 0) dma.wait(signal, 200 * ranks);
  dma.fence();
  EXPECT_EQ(dma.test(signal, 1), rank == 0);
  EXPECT_FALSE(dma.test(signal, 200 * ranks + 1));
}

TEST_F(Signals, OfOneSetAreSeparate) {
  const auto from_each = area.signals(ranks);
  EXPECT_EQ(from_each.size(), ranks);
  for (int other = 0; other < size; ++other) {
    for (int i = 0; i <= rank; ++i) dma.notify(other, from_each[me]);
  }
  for (std::size_t sender = 0; sender < ranks; ++sender) dma.wait(from_each[sender], sender + 1);
  dma.fence();
  for (std::size_t sender = 0; sender < ranks; ++sender) {
    EXPECT_FALSE(dma.test(from_each[sender], sender + 2));
  }
  EXPECT_ERROR(InvalidArgument, from_each[ranks], "no signal " + std::to_string(size));
  EXPECT_ERROR(InvalidArgument, dma.notify(size, from_each[0]), "notify names rank");
}

// With a window of an odd size, put, flush, flag, flush never finishes on one node with MPICH 4.0.
TEST_F(Signals, CarryATokenRoundTheRing) {
  for (const std::size_t count : {1U, 1000U, 40'000U}) {
    auto inbox = area.allocate<std::uint64_t>(count);
    const Signal arrived = area.signal();
    std::vector<std::uint64_t> token(count);
    for (std::uint64_t lap = 1; lap <= 100; ++lap) {
      if (rank != 0) dma.wait(arrived, lap);
      std::transform(inbox.data(), inbox.data() + count, token.data(),
                     [](auto value) { return value + 1; });
      dma.put(inbox.on(next), token, arrived).wait_source();
      if (rank == 0) dma.wait(arrived, lap);
    }
    EXPECT_TRUE(contents(inbox) == std::vector(count, 99 * ranks + (rank == 0 ? ranks : me)));
  }
}

TEST_F(Signals, FollowAllEarlierRequestsToTheirRank) {
  auto big = area.allocate<int>(100'000);
  auto strided = area.allocate<int>(8);
  auto sums = area.allocate<int>(1);
  auto read = area.allocate<int>(50'000);
  const Signal arrived = area.signal();
  const auto values = counting(big.size(), 1);
  std::vector<int> got(read.size(), -1);

  dma.put(big.on(next), values);
  dma.put(strided.on(next).shape(4, 2).box({0, 1}, {4, 1}), view(values).slice(0, 4));
  dma.accumulate(sums.on(next), view(values).slice(4, 1), Op::sum);
  dma.get(got, read.on(next));
  dma.notify(next, arrived);
  while (!dma.test(arrived, 1)) std::this_thread::yield();
  EXPECT_EQ(sums.span()[0], 5);
  EXPECT_EQ(contents(strided), (std::vector{0, 1, 0, 2, 0, 3, 0, 4}));
  EXPECT_TRUE(contents(big) == values);

  std::ranges::fill(read.span(), 9);  // the get has been served
  dma.fence();
  EXPECT_TRUE(got == std::vector<int>(got.size(), 0));
}

TEST_F(Signals, ComeWithEmptyPutsAndValues) {
  auto inbox = area.allocate<float>(1);
  const Signal arrived = area.signal();
  const std::vector<float> none;
  dma.put(inbox.on(next).slice(0, 0), none, arrived);
  dma.put_value(inbox.on(next), 2.5F, arrived);
  dma.wait(arrived, 2);
  EXPECT_EQ(inbox.span()[0], 2.5F);
}

TEST_F(Signals, NeedOnlyMpiProgressFromTheirSender) {
  auto inbox = area.allocate<int>(200'000);
  const Signal arrived = area.signal();
  const auto sent = counting(inbox.size(), 3);
  if (rank == 0) dma.put(inbox.on(last), sent, arrived);
  if (rank == last) {
    dma.wait(arrived, 1);
    EXPECT_TRUE(contents(inbox) == sent);
  }
  barrier_in_plain_mpi();
  dma.flush();
}

TEST_F(Fences, ShowEveryRanksPutsAndStores) {
  auto table = area.allocate<int>(ranks + 1);
  for (int round = 1; round <= 200; ++round) {
    if (round == 1 + rank) dawdle();
    for (int other = 0; other < size; ++other) dma.put_value(table.on(other).slice(me, 1), round);
    table.span().back() = round;
    dma.fence();
    std::array<int, 1> stored{};
    dma.get(stored, table.on(previous).slice(ranks, 1));
    ASSERT_EQ(contents(table), std::vector(ranks + 1, round));
    dma.fence();
    ASSERT_EQ(stored[0], round);
  }
}

TEST_F(Fences, MayBeEnteredByDifferentEngines) {
  auto inbox = area.allocate<int>(1);
  Engine other(area);
  Engine& fencing = rank % 2 == 0 ? dma : other;
  fencing.put_value(inbox.on(next), 8);
  fencing.fence();
  EXPECT_EQ(inbox.span()[0], 8);
}

TEST_F(Fences, DriveTheApplicationsMpi) {
  SKIP_UNLESS(size > 1);
  std::vector<int> data(500'000, rank);
  if (rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(data.data(), 500'000, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    dma.fence();
    dma.wait(request);
    EXPECT_EQ(data.back(), 1);
  } else {
    if (rank == 1) {
      dawdle();
      MPI_Ssend(data.data(), 500'000, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    dma.fence();
  }
}

TEST_F(Fences, AreNotNeededByATargetThatMakesProgress) {
  auto flag = area.allocate<int>(1);
  if (rank == 0) dma.fetch_add(flag.on(last), 1);
  while (rank == last && std::atomic_ref(flag.span()[0]).load() == 0) {
    dma.progress();
    std::this_thread::yield();
  }
  EXPECT_EQ(flag.span()[0], rank == last ? 1 : 0);
  dma.fence();
}

}  // namespace
}  // namespace transom::test
