#include "support/random_views.hpp"
#include "support/world.hpp"

namespace transom::test {
namespace {

using Copies = WithArea;

TEST_F(Copies, PutAndGetEverySize) {
  auto buffer = area.allocate<unsigned char>(300'100);
  for (const std::size_t bytes : {1U, 2U, 7U, 8U, 13U, 16U, 17U, 32U, 33U, 4099U, 15'328U, 16'384U,
                                  30'688U, 65'536U, 300'001U}) {
    const auto message = [&](int from) {
      return counting(bytes, static_cast<unsigned char>(from + 1));
    };
    const auto sent = message(rank);
    dma.put(buffer.on(next).slice(5, bytes), sent);
    dma.fence();
    EXPECT_TRUE(std::ranges::equal(buffer.span().subspan(5, bytes), message(previous))) << bytes;
    EXPECT_EQ(buffer.span()[4] + buffer.span()[5 + bytes], 0) << bytes;

    std::vector<unsigned char> got(bytes);
    dma.get(got, buffer.on(next).slice(5, bytes)).wait();
    EXPECT_EQ(got, sent) << bytes;
    dma.fence();
  }
}

TEST_F(Copies, TakeBuffersRangesAndStructs) {
  struct Particle {
    double position;
    char kind;
  };
  auto from = area.allocate<Particle>(2);
  auto to = area.allocate<Particle>(2);
  const Particle mine[2] = {{0.5 * rank, 'a'}, {1.5, 'b'}};
  dma.put(from, mine).wait();
  dma.put(to.on(next), std::as_const(from));
  dma.fence();
  dma.get(from, to.on(rank)).wait();
  std::array<Particle, 2> local{};
  dma.put(std::span(local), from.view()).wait();
  EXPECT_EQ(local[0].position, 0.5 * previous);
  EXPECT_EQ(local[1].kind, 'b');
}

TEST_F(Copies, SelectByIndicesInABuffer) {
  auto indices = area.allocate<int>(2);
  auto inbox = area.allocate<int>(2);
  indices.span()[0] = 2;
  const std::vector values{7, 8, 9};
  dma.put(inbox.on(next), view(values).select(indices));
  dma.fence();
  EXPECT_EQ(contents(inbox), (std::vector{9, 7}));
}

TEST_F(Copies, PutValueKeepsItsOwnCopy) {
  auto buffer = area.allocate<double>(100);
  for (int i = 0; i < 100; ++i)
    dma.put_value(buffer.on(next).slice(static_cast<std::size_t>(i), 1), i);
  dma.fence();
  EXPECT_EQ(contents(buffer), counting(100, 0.0));
}

TEST_F(Copies, FreeTheirSourceOnRequest) {
  for (const std::size_t count : {10U, 100'000U}) {
    auto buffer = area.allocate<int>(count);
    auto source = counting(count, rank);
    dma.put(buffer.on(next), source).wait_source();
    std::ranges::fill(source, -1);
    dma.fence();
    EXPECT_EQ(contents(buffer), counting(count, previous));
  }
}

TEST_F(Copies, HaveBroughtTheirDataThoughASmallPutFollowed) {
  auto buffer = area.allocate<int>(200'001);
  std::iota(buffer.span().begin(), buffer.span().end(), rank);
  dma.fence();
  for (const std::size_t count : {1U, 200'000U}) {
    std::vector<int> got(count);
    {
      Engine brief(area);
      brief.get(got, buffer.on(next).slice(0, count));
      brief.put_value(buffer.on(next).slice(200'000, 1), 0);
    }
    EXPECT_TRUE(got == counting(count, next));
    dma.fence();
  }
}

// Off the shared route these are cut into tiles, with some left over along every axis.
TEST_F(Copies, MayReverseTheAxesOfALargeArray) {
  constexpr std::size_t x = 70;
  constexpr std::size_t y = 19;
  constexpr std::size_t z = 75;
  auto theirs = area.allocate<double>(x * y * z);
  const auto own = counting(theirs.size(), 0.0);
  std::vector<double> back(own.size());
  dma.put(theirs.on(next).shape(z, y, x), view(own).shape(x, y, z).permute({2, 1, 0}));
  dma.flush();
  dma.get(view(back).shape(x, y, z).permute({2, 1, 0}), theirs.on(next).shape(z, y, x));
  dma.fence();
  std::vector<double> expected(own.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    expected[(i % z * y + i / z % y) * x + i / (y * z)] = own[i];
  }
  EXPECT_TRUE(contents(theirs) == expected);
  EXPECT_TRUE(back == own);
}

TEST_F(Copies, HaveLandedAfterWaitTestOrFlush) {
  auto buffer = area.allocate<int>(50'000);
  for (int way = 0; way < 3; ++way) {
    const auto sent = counting(buffer.size(), rank + way);
    const Request request = dma.put(buffer.on(next), sent);
    const Request same = request;  // NOLINT(performance-unnecessary-copy-initialization)
    if (way == 0) same.wait();
    while (way == 1 && !same.test()) std::this_thread::yield();
    if (way == 2) dma.flush();
    EXPECT_TRUE(request.test());
    barrier();
    EXPECT_EQ(contents(buffer), counting(buffer.size(), previous + way));
    barrier();
  }
}

TEST_F(Copies, NeedNoLibraryCallAtTheirTarget) {
  SKIP_UNLESS(!may_need_serving || is_set("TRANSOM_PROGRESS_THREAD"));
  auto buffer = area.allocate<int>(4);
  const std::vector sent{1, 2};
  std::vector<int> got(4);
  if (rank == 0) {
    dma.put(buffer.on(last).shape(2, 2).box({0, 1}, {2, 1}), sent).wait();
    dma.get(got, buffer.on(last)).wait();
    EXPECT_EQ(got, (std::vector{0, 1, 0, 2}));
  }
  barrier_in_plain_mpi();
}

TEST_F(Copies, OutliveTheirEngine) {
  auto buffer = area.allocate<int>(40'000);
  auto source = counting(20'000, rank);
  Request request;
  {
    Engine brief(area);
    brief.put(buffer.on(next).slice(0, 20'000), source);
    request = Engine(area).put(buffer.on(next).slice(20'000, 20'000), source);
  }
  source = {};
  dma.fence();
  EXPECT_TRUE(request.test());
  EXPECT_EQ(buffer.span()[19'999], previous + 19'999);
  EXPECT_EQ(buffer.span()[39'999], previous + 19'999);

  std::vector<int> got(4);
  Engine(area).get(view(got).shape(2, 2).transpose(), buffer.on(next).slice(0, 4));
  EXPECT_EQ(got, (std::vector{rank, rank + 2, rank + 1, rank + 3}));
}

TEST_F(Copies, KeepTheirBuffersFromBeingReused) {
  auto target = area.allocate<int>(30'000);
  {
    auto source = area.allocate<int>(30'000);
    auto doomed = area.allocate<int>(30'000);
    std::ranges::fill(source.span(), rank + 1);
    dma.put(target.on(next), source);
    dma.put(doomed.on(next), source);
    dma.put_value(doomed.on(next).slice(0, 1), rank + 1);
  }
  const std::array after{area.allocate<int>(30'000), area.allocate<int>(30'000)};
  dma.fence();
  EXPECT_EQ(contents(target), std::vector<int>(30'000, previous + 1));
  EXPECT_TRUE(is_zeroed(after[0]) && is_zeroed(after[1]));
}

TEST_F(Copies, MayOverlap) {
  auto buffer = area.allocate<int>(3000);
  for (const std::size_t count : {3U, 7U, 2500U}) {
    std::iota(buffer.span().begin(), buffer.span().end(), 0);
    dma.put(buffer.on(rank).slice(1, count), buffer.view().slice(0, count)).wait();
    EXPECT_TRUE(std::ranges::equal(buffer.span().subspan(1, count), counting(count, 0)));
  }
  const auto square = buffer.view().slice(2600, 4).shape(2, 2);
  dma.get(square, square.transpose()).wait();
  EXPECT_TRUE(
      std::ranges::equal(buffer.span().subspan(2600, 4), std::array{2600, 2602, 2601, 2603}));
}

TEST_F(Copies, GoInPiecesWhenLargeAndStrided) {
  constexpr std::size_t rows = 150;
  constexpr std::size_t columns = 5000;
  auto buffer = area.allocate<double>(rows * columns);
  const auto sent = counting(rows * columns, 1.0 * rank);
  dma.put(buffer.on(next), view(sent).shape(columns, rows).transpose());
  dma.fence();
  EXPECT_EQ(buffer.span()[3 * columns + 4000], previous + 4000.0 * rows + 3);

  std::vector<double> got(sent.size());
  const auto turned = view(got).shape(columns, rows).transpose();
  const auto theirs = buffer.on(next).shape(rows, columns);
  dma.get(turned.box({0, 0}, {rows, 100}), theirs.box({0, 0}, {rows, 100}));
  dma.get(turned.box({0, 100}, {rows, 4900}), theirs.box({0, 100}, {rows, 4900}));
  dma.flush();
  EXPECT_TRUE(got == sent);

  dma.get(view(got).slice(0, rows * 4900), theirs.box({0, 100}, {rows, 4900})).wait();
  EXPECT_EQ(got[2 * 4900 + 7], rank + 107.0 * rows + 2);
}

TEST_F(Copies, MayBeTestedAndDroppedAfterTheirEngine) {
  auto buffer = area.allocate<int>(1);
  if (rank == last) dawdle();
  if (rank == 0) static_cast<void>(Engine(area).put_value(buffer.on(last), 4).test());
  const std::vector<std::vector<char>> freed_memory(8, std::vector<char>(24, 'x'));
  dma.fence();
  EXPECT_EQ(buffer.span()[0], rank == last ? 4 : 0);
  for (const auto& reused : freed_memory) EXPECT_EQ(std::ranges::count(reused, 'x'), 24);
}

TEST_F(Copies, OfOneEngineDoNotHoldUpTheEndOfAnother) {
  auto buffer = area.allocate<int>(50'001);
  std::vector<int> got(50'000, 1);
  if (rank == 0) {
    dma.get(got, buffer.on(last).slice(1, got.size()));
    Engine(area).put_value(buffer.on(last).slice(0, 1), 2);
  }
  barrier_in_plain_mpi();
  dma.fence();
  EXPECT_EQ(got.back() + buffer.span()[0], (rank == 0 ? 0 : 1) + (rank == last ? 2 : 0));
}

TEST_F(Copies, ThatAreScatteredLandOnAFlush) {
  auto buffer = area.allocate<std::size_t>(10'000);
  for (std::size_t i = 0; i < 5000; ++i) dma.put_value(buffer.on(next).slice(i * 7 % 10'000, 1), i);
  dma.flush();
  barrier();
  for (std::size_t i = 0; i < 5000; ++i) ASSERT_EQ(buffer.span()[i * 7 % 10'000], i);
}

TEST_F(Copies, ThatAreScatteredMayTurnAdjacent) {
  auto buffer = area.allocate<int>(1000);
  const auto there = buffer.on(next);
  for (std::size_t i = 0; i < 100; ++i)
    dma.put_value(there.slice(999 - 2 * i, 1), 999 - 2 * static_cast<int>(i));
  for (std::size_t i = 0; i < 800; ++i) dma.put_value(there.slice(i, 1), static_cast<int>(i));
  for (std::size_t i = 800; i < 1000; i += 2) dma.put_value(there.slice(i, 1), static_cast<int>(i));
  dma.fence();
  EXPECT_EQ(contents(buffer), counting(1000, 0));
}

TEST_F(Copies, AreRefusedBeforeAByteMoves) {
  auto inbox = area.allocate<int>(10, {.name = "inbox"});
  const Signal signal = area.signal();
  WindowArea other(MPI_COMM_WORLD);
  auto foreign = other.allocate<int>(10, {.name = "foreign"});
  const Signal foreign_signal = other.signal();
  std::vector<int> ten(10, 1);
  const std::vector<int> eleven(11, 1);
  const std::vector<int> indices{0, 1, 2, 3, 4, 5, 6, 7, 8, 10};
  const auto there = inbox.on(next);

  EXPECT_ERROR(InvalidArgument, dma.put(there, eleven, signal),
               "transom: put of 11 elements does not fit rank " + std::to_string(next) +
                   "'s view of 10 (buffer \"inbox\")");
  EXPECT_ERROR(InvalidArgument, dma.get(ten, there.slice(0, 9)), "get of 9", "inbox");
  EXPECT_ERROR(InvalidArgument, dma.put(there.shape(2, 5), view(ten).shape(5, 2)), "5x2", "2x5");
  EXPECT_ERROR(InvalidArgument, dma.put_value(there, 1), "put_value of 1", "of 10");
  EXPECT_ERROR(InvalidArgument, dma.put(there, view(ten).select(indices)), "index 10");
  EXPECT_ERROR(InvalidArgument, there.slice(5, 6), "slice of 6 from 5", "inbox");
  EXPECT_ERROR(InvalidArgument, inbox.on(size), "names rank " + std::to_string(size), "inbox");
  EXPECT_ERROR(InvalidArgument, inbox.on(-1), "names rank -1");
  EXPECT_ERROR(InvalidArgument, dma.put(foreign.on(next), ten), "another area", "foreign");
  EXPECT_ERROR(InvalidArgument, dma.get(ten, foreign.on(rank)), "another area");
  EXPECT_ERROR(InvalidArgument, dma.put(there, foreign), "source", "another area", "span()");
  EXPECT_ERROR(InvalidArgument, dma.get(foreign, there), "destination", "another area");
  EXPECT_ERROR(InvalidArgument, dma.put(there, ten, foreign_signal), "signal of another area");
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, dma.put(inbox, there), "source on this rank");
    EXPECT_ERROR(InvalidArgument, dma.get(there, ten), "destination on this rank");
    EXPECT_ERROR(InvalidArgument, there.data(), "data needs this rank's own");
  }
  dma.fence();
  EXPECT_TRUE(is_zeroed(inbox) && is_zeroed(foreign));
  EXPECT_FALSE(dma.test(signal, 1));
  EXPECT_EQ(ten, std::vector<int>(10, 1));

  foreign.span()[9] = 4;
  dma.fence();
  dma.put(there, foreign.span());
  dma.fence();
  EXPECT_EQ(inbox.span()[9], 4);
}

/// All ranks draw every rank's copy, so each can keep a model of all the memory.
TEST_F(Copies, AgreeWithPlainLoops) {
  constexpr std::size_t capacity = 5000;
  auto buffer = area.allocate<int>(capacity);
  std::vector<int> local(capacity);
  std::vector<std::vector<int>> buffers(ranks, local);
  std::vector<std::vector<int>> locals(ranks, local);
  Random random(seed());

  for (int round = 0; round < 150; ++round) {
    const std::size_t shift = below(random, ranks);
    const bool puts = round % 3 != 2;
    std::vector<unsigned> indices;
    for (std::size_t origin = 0; origin < ranks; ++origin) {
      const std::size_t target = (origin + shift) % ranks;
      const Triple extents = random_extents(random, 60);
      const RandomBox remote_box(random, extents, capacity);
      const RandomBox local_box(random, extents, capacity);
      const bool selects = below(random, 3) == 0;
      if (!remote_box.fits() || !local_box.fits()) continue;
      locals[origin] = counting(capacity, static_cast<int>(below(random, 1 << 30)));
      std::vector<std::size_t> positions = local_box.positions();
      if (selects) std::ranges::shuffle(positions, random);

      if (origin == me) {
        local = locals[me];
        indices.assign(positions.begin(), positions.end());
        const auto there = remote_box.of(buffer.on(static_cast<int>(target)));
        const auto move = [&](const auto& here) {
          puts ? dma.put(there, here) : dma.get(here, there);
        };
        selects ? move(view(local).select(indices)) : move(local_box.of(view(local)));
      }
      puts ? copy_plainly(buffers[target], remote_box.positions(), locals[origin], positions)
           : copy_plainly(locals[origin], positions, buffers[target], remote_box.positions());
    }
    if (round % 2 == 0) dma.flush();
    dma.fence();
    ASSERT_TRUE(contents(buffer) == buffers[me] && local == locals[me])
        << "round " << round << ", seed " << seed();
    dma.fence();
  }
}

// Needs 4 GiB a rank: pass --gtest_also_run_disabled_tests.
TEST_F(Copies, DISABLED_GoPastTwoGibibytes) {
  constexpr std::size_t bytes = (std::size_t{2} << 30U) + 4097;
  auto buffer = area.allocate<char>(rank == last ? bytes : 0);
  std::vector<char> local(rank == 0 ? bytes : 0);
  for (std::size_t i = 0; i < local.size(); i += 4096) local[i] = static_cast<char>(i % 251 + 1);
  if (rank == 0) dma.put(buffer.on(last), local);
  dma.fence();
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < buffer.size(); i += 4096) {
    wrong += buffer.span()[i]++ != static_cast<char>(i % 251 + 1) ? 1U : 0U;
  }
  dma.fence();
  if (rank == 0) dma.get(local, buffer.on(last));
  dma.fence();
  for (std::size_t i = 0; i < local.size(); i += 4096) {
    wrong += local[i] != static_cast<char>(i % 251 + 2) ? 1U : 0U;
  }
  EXPECT_EQ(wrong, 0U);
}

}  // namespace
}  // namespace transom::test
