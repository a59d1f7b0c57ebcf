#include "support/operations.hpp"
#include "support/world.hpp"

#include <complex>
#include <limits>

namespace transom::test {
namespace {

class Atomics : public WithArea {
 protected:
  /// Every rank combines its own value into rank 0's elements. MPIs
  /// treat short and long runs differently, and so do the routes a flush and a fence.
  template <class T>
  void expect_combines(Op op) {
    // Negative where T can be, and with the top bit set where it cannot.
    const auto value = [](int from) {
      return static_cast<T>(from % 2 == 0 ? -3 - from : 6 + from);
    };
    constexpr std::array<T, 6> initial_by_op{5, 9, 2, 0x7f, 0x02, 0x55};
    T initial = initial_by_op.at(static_cast<std::size_t>(op));
    auto buffer = area.allocate<T>(42);
    std::ranges::fill(buffer.span(), initial);
    dma.fence();
    const std::vector<T> own(40, value(rank));
    dma.accumulate(buffer.on(0).slice(0, 40), own, op);
    dma.accumulate(buffer.on(0).slice(40, 1), view(own).slice(0, 1), op).wait();
    T passing = value(rank);
    dma.accumulate_value(buffer.on(0).slice(41, 1), passing, op);
    passing = initial;
    dma.fence();
    for (int other = 0; rank == 0 && other < size; ++other)
      initial = result_of(op, initial, value(other));
    EXPECT_EQ(contents(buffer), std::vector(42, initial)) << "operation " << static_cast<int>(op);
  }

  template <class T>
  void expect_exchanges() {
    constexpr T top = std::numeric_limits<T>::max();
    auto buffer = area.allocate<T>(3);
    const auto middle = buffer.on(next).slice(1, 1);
    EXPECT_EQ(dma.compare_exchange(middle, 1, 9), T{0});
    EXPECT_EQ(dma.compare_exchange(middle, 0, top), T{0});
    EXPECT_EQ(dma.fetch_add(middle, static_cast<T>(-2)), top);
    EXPECT_EQ(dma.compare_exchange(middle, top - 2, static_cast<T>(-7)), top - 2);
    EXPECT_EQ(dma.compare_exchange(middle, static_cast<T>(-7), 4), static_cast<T>(-7));
    dma.fence();
    EXPECT_EQ(contents(buffer), (std::vector<T>{0, 4, 0}));
  }
};

TEST_F(Atomics, FetchAddHandsOutEachTicketOnce) {
  auto counter = area.allocate<std::int64_t>(1);
  std::int64_t sum = 0;
  for (int i = 0; i < 300; ++i) sum += dma.fetch_add(counter.on(last), 1);
  const std::int64_t tickets = std::int64_t{300} * size;
  barrier();
  EXPECT_EQ(sum_over_ranks(sum), tickets * (tickets - 1) / 2);
}

// On one node, Open MPI 4.1 crashes in a 64-bit compare-and-swap on most kinds of window.
TEST_F(Atomics, WorkOnEveryWidthAndSign) {
  expect_exchanges<std::int32_t>();
  expect_exchanges<std::uint32_t>();
  expect_exchanges<long long>();
  expect_exchanges<std::uint64_t>();
}

TEST_F(Atomics, AccumulateByEveryOperation) {
  for_each_operation([this]<class T>(T, Op op) { expect_combines<T>(op); });
}

// Processors' additions mixed with MPI's lose updates on Open MPI 4.1; the owner takes part here.
TEST_F(Atomics, OfAllKindsLoseNoUpdate) {
  auto counter = area.allocate<std::uint64_t>(1);
  const auto word = counter.on(0);
  const std::array<std::uint64_t, 1> one{1};
  for (int i = 0; i < 150; ++i) {
    dma.accumulate(word, one, Op::sum);
    std::uint64_t expected = dma.fetch_add(word, 1) + 1;
    for (std::uint64_t held = 0;
         (held = dma.compare_exchange(word, expected, expected + 1)) != expected;) {
      expected = held;
    }
  }
  dma.fence();
  EXPECT_EQ(counter.span()[0], rank == 0 ? 450 * ranks : 0);
}

// Open MPI 5's own compare-and-swap loses updates here.
TEST_F(Atomics, OfOneElementAreAtomicWithLongAccumulates) {
  constexpr std::size_t rounds = 150;
  auto sums = area.allocate<std::uint64_t>(40);
  const std::vector<std::uint64_t> ones(sums.size(), 1);
  for (std::size_t i = 0; i < rounds && rank != 0; ++i) {
    if (rank % 2 == 1) {
      dma.accumulate(sums.on(0), ones, Op::sum).wait();
      continue;
    }
    for (std::uint64_t expected = 0, held = 0;
         (held = dma.compare_exchange(sums.on(0).slice(0, 1), expected, expected + 1)) !=
         expected;) {
      expected = held;
    }
  }
  dma.fence();
  EXPECT_EQ(sums.span()[0], rank == 0 ? rounds * (ranks - 1) : 0);
}

// All ranks, the owner too, keep at the same few words in every way at once, for a while.
TEST_F(Atomics, OfEveryShapeLoseNoUpdateUnderContention) {
  constexpr std::size_t words = 256;
  auto sums = area.allocate<std::int64_t>(words);
  const auto there = sums.on(0);
  const std::vector<std::int64_t> ones(words, 1);
  const auto all = counting<int>(words, 0);
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  std::int64_t to_all = 0;
  std::int64_t to_first = 0;
  for (int turn = rank; turn < rank + 4 || std::chrono::steady_clock::now() < end; ++turn) {
    if (turn % 4 == 0) dma.accumulate(there, ones, Op::sum);
    if (turn % 4 == 1) dma.accumulate(there.select(all), ones, Op::sum);
    if (turn % 4 == 2) dma.accumulate(there.shape(16, 16).transpose(), ones, Op::sum);
    for (std::size_t i = 0; turn % 4 == 3 && i < words; ++i) {
      dma.accumulate_value(there.slice(i, 1), 1, Op::sum);
    }
    ++to_all;
    dma.flush(0);
    const std::int64_t next_value = dma.fetch_add(there.slice(0, 1), 1) + 1;
    to_first +=
        dma.compare_exchange(there.slice(0, 1), next_value, next_value + 1) == next_value ? 2 : 1;
  }
  dma.fence();
  std::vector<std::int64_t> expected(words, sum_over_ranks(to_all));
  expected[0] += sum_over_ranks(to_first);
  if (rank == 0) {
    EXPECT_EQ(contents(sums), expected);
  }
}

TEST_F(Atomics, AddComplexNumbers) {
  const auto expect_sum = [&]<class T>(std::complex<T> value) {
    auto sums = area.allocate<std::complex<T>>(101);
    const std::vector values(50, value);
    dma.accumulate_value(sums.on(0).slice(100, 1), value, Op::sum).wait();
    dma.accumulate(sums.on(0).slice(0, 100).step(2), values, Op::sum).wait();
    dma.accumulate(sums.on(0).slice(1, 99).step(2), values, Op::sum);
    dma.fence();
    const auto count = static_cast<T>(rank == 0 ? size : 0);
    EXPECT_EQ(contents(sums), std::vector(101, std::complex<T>(count, 2 * count)));
  };
  expect_sum(std::complex<float>(1, 2));
  expect_sum(std::complex<double>(1, 2));
}

TEST_F(Atomics, AccumulateBeforeTheirSignal) {
  auto sums = area.allocate<double>(3000);
  const Signal arrived = area.signal();
  const std::vector<double> ones(sums.size() - 1, 1);
  dma.accumulate(sums.on(0).slice(1, ones.size()), ones, Op::sum, arrived);
  dma.accumulate_value(sums.on(0).slice(0, 1), 1, Op::sum, arrived);
  if (rank == 0) {
    dma.wait(arrived, 2 * ranks);
    EXPECT_TRUE(is_filled_with(sums, static_cast<double>(size)));
  }
  dma.fence();
}

TEST_F(Atomics, BuildALockAroundPutsAndGets) {
  auto lock = area.allocate<int>(1);
  auto total = area.allocate<int>(1);
  for (int i = 0; i < 40; ++i) {
    while (dma.compare_exchange(lock.on(0), 0, 1) != 0) std::this_thread::yield();
    std::array<int, 1> value{};
    dma.get(value, total.on(last)).wait();
    dma.put_value(total.on(last), value[0] + 1).wait();
    dma.fetch_add(lock.on(0), -1);
  }
  dma.fence();
  EXPECT_EQ(total.span()[0], rank == last ? 40 * size : 0);
}

TEST_F(Atomics, AccumulateLargeStridedAndGatheredViews) {
  constexpr std::size_t rows = 300;
  constexpr std::size_t columns = 200;
  auto matrix = area.allocate<double>(rows * (columns + 1));
  const auto values = counting(rows * columns, 0.0);
  const std::vector<int> picks(rows, 2);
  const auto sums = matrix.on(0).shape(rows, columns + 1);
  dma.accumulate(sums.box({0, 1}, {rows, columns}), view(values).shape(columns, rows).transpose(),
                 Op::sum);
  dma.accumulate(sums.box({0, 0}, {rows, 1}), view(values).select(picks), Op::sum);
  dma.fence();
  std::vector<double> expected(matrix.size());
  for (std::size_t i = 0; rank == 0 && i < expected.size(); ++i) {
    const std::size_t column = i % (columns + 1);
    const std::size_t value = column == 0 ? 2 : (column - 1) * rows + i / (columns + 1);
    expected[i] = static_cast<double>(value * ranks);
  }
  EXPECT_TRUE(contents(matrix) == expected);
}

TEST_F(Atomics, AccumulateReadsAnOverlappingSourceFirst) {
  auto buffer = area.allocate<int>(5);
  std::ranges::fill(buffer.span(), 1);
  dma.fence();
  dma.accumulate(buffer.view().slice(1, 4), buffer.view().slice(0, 4), Op::sum);
  dma.fence();
  EXPECT_EQ(contents(buffer), (std::vector{1, 2, 2, 2, 2}));
  if (!all_shared) return;
  dma.fence();
  dma.accumulate(buffer.on(next).slice(1, 3), buffer.span(next).first(3), Op::sum);
  dma.fence();
  EXPECT_EQ(contents(buffer), (std::vector{1, 3, 4, 4, 2}));
}

TEST_F(Atomics, RefuseWhatTheyCannotDo) {
  auto words = area.allocate<int>(2, {.name = "words"});
  auto reals = area.allocate<double>(1);
  std::array<int, 1> own{1};
  auto complexes = area.allocate<std::complex<float>>(1);
  const std::array<double, 1> real{1};
  EXPECT_ERROR(InvalidArgument, dma.fetch_add(words.on(next), 1), "one element", "of 2", "words");
  EXPECT_ERROR(InvalidArgument, dma.compare_exchange(own, 1, 2), "application's own memory");
  EXPECT_ERROR(InvalidArgument, dma.accumulate(words.on(next), own, Op::sum), "accumulate of 1");
  EXPECT_ERROR(InvalidArgument, dma.accumulate_value(complexes.on(next), 1, Op::min), "complex");
  EXPECT_ERROR(InvalidArgument, dma.flush(size), "flush", "rank " + std::to_string(size));
  EXPECT_ERROR(InvalidArgument, dma.accumulate(reals.on(next), real, Op::bit_or), "bitwise");
  dma.fence();
  EXPECT_TRUE(is_zeroed(words) && is_zeroed(reals));
}

}  // namespace
}  // namespace transom::test
