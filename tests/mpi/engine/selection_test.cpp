#include "support/world.hpp"

namespace transom::test {
namespace {

class FarSelections : public WithArea {
 protected:
  /// `count` different numbers below `bound`, which is a prime, in no order.
  template <class Index>
  static std::vector<Index> scrambled(std::size_t count, std::size_t bound) {
    std::vector<Index> indices(count);
    for (std::size_t i = 0; i < count; ++i) indices[i] = static_cast<Index>((i + 1) * 7919 % bound);
    return indices;
  }

  /// Puts rows, adds to them, and gets them, each completed by `complete`.
  template <class Index, class Complete>
  void expect_rows_move(std::size_t count, std::size_t columns, Complete complete) {
    const std::size_t rows = count < 100 ? 101 : 20'011;
    auto matrix = area.allocate<std::int64_t>(rows * columns);
    const auto indices = scrambled<Index>(count, rows);
    const auto picked = matrix.on(next).shape(rows, columns).select(indices);
    const auto values = counting<std::int64_t>(count * columns, rank);
    std::vector<std::int64_t> got(values.size());
    complete(dma.put(picked, values));
    complete(dma.accumulate(picked, values, Op::sum));
    complete(dma.get(got, picked));
    dma.fence();

    std::vector<std::int64_t> expected(matrix.size());
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto row = static_cast<std::size_t>(indices[i / columns]);
      expected[row * columns + i % columns] = 2 * (values[i] - rank + previous);
      wrong += got[i] != 2 * values[i] ? 1U : 0U;
    }
    EXPECT_EQ(wrong, 0U) << count << " rows of " << columns;
    EXPECT_TRUE(contents(matrix) == expected) << count << " rows of " << columns;
  }
};

TEST_F(FarSelections, AddUpRepeatedRows) {
  auto sums = area.allocate<double>(6);
  const std::array values{2.0, 1.0, 3.0};
  const std::array rows{3, 0, 3};
  dma.accumulate(sums.on(next).select(rows), values, Op::sum);
  dma.fence();
  EXPECT_EQ(contents(sums), (std::vector<double>{1, 0, 0, 5, 0, 0}));
  dma.fence();
  dma.accumulate(sums.on(next).select(rows), values, Op::sum).wait();
  barrier();
  EXPECT_EQ(contents(sums), (std::vector<double>{2, 0, 0, 10, 0, 0}));
}

TEST_F(FarSelections, MoveRowsOfAnyLength) {
  const auto by_wait = [](const Request& request) { request.wait(); };
  const auto by_fence = [this](const Request& /*request*/) { dma.fence(); };
  for (const std::size_t count : {0U, 1U, 7U}) {
    for (const std::size_t columns : {1U, 3U, 40U}) {
      expect_rows_move<int>(count, columns, by_wait);
      expect_rows_move<std::size_t>(count, columns, by_fence);
    }
  }
  expect_rows_move<long>(300, 1, by_wait);
  expect_rows_move<unsigned>(3, 9000, by_fence);
  expect_rows_move<long>(12'000, 1, by_fence);
}

TEST_F(FarSelections, TakeAnyAxisAndAnyLocalSide) {
  auto matrix = area.allocate<int>(20);
  const std::array columns{4, 1};
  const std::array picks{7, 6, 5, 4, 3, 2, 1, 0};
  const auto values = counting(8, 1);
  const auto picked = matrix.on(next).shape(4, 5).select(columns, 1);
  dma.put(picked, view(values).select(picks)).wait();
  dma.accumulate(picked, view(values).shape(2, 4).transpose(), Op::max).wait();
  std::vector<int> got(8);
  dma.get(view(got).select(picks), picked);
  dma.fence();
  EXPECT_EQ(contents(matrix),
            (std::vector{0, 7, 0, 0, 8, 0, 6, 0, 0, 6, 0, 7, 0, 0, 4, 0, 8, 0, 0, 4}));
  EXPECT_EQ(got, (std::vector{8, 4, 7, 4, 6, 6, 7, 8}));
}

TEST_F(FarSelections, ReachExposedMemory) {
  std::vector<float> own(50);
  const auto exposed = area.expose(own);
  const auto indices = scrambled<int>(20, 47);
  const std::vector<float> ones(20, 1);
  std::vector<float> got(20);
  dma.put(exposed.on(next).select(indices), ones).wait();
  dma.accumulate(exposed.on(next).select(indices), ones, Op::sum).wait();
  dma.get(got, exposed.on(next).select(indices)).wait();
  dma.fence();
  EXPECT_EQ(got, std::vector<float>(20, 2));
  EXPECT_EQ(std::ranges::count(own, 2.0F), 20);
}

// Where gets are revocable messages, the origin has to take these back.
TEST_F(FarSelections, ArriveWhileTheirTargetIsInPlainMpi) {
  auto table = area.allocate<int>(1009);
  std::iota(table.data(), table.data() + table.size(), 0);
  const auto indices = scrambled<int>(500, table.size());
  for (int round = 0; round < 4; ++round) {
    dma.fence();
    std::vector<int> got(indices.size(), -1);
    if (rank == 0) {
      dawdle();
      const auto picked = table.on(last).select(indices);
      if (round == 0) dma.get(got, picked).wait();
      if (round == 1) dma.get(got, picked).wait_source();
      if (round == 2) Engine(area).get(got, picked);
      for (const Request request = round == 3 ? dma.get(got, picked) : Request();
           !request.test();) {
        std::this_thread::yield();
      }
      EXPECT_EQ(got, indices) << round;
      std::ranges::fill(got, -1);
    }
    barrier();
    dma.fence();
    EXPECT_EQ(std::ranges::count(got, -1), std::ssize(got)) << "a late reply was delivered";
  }
}

TEST_F(FarSelections, RefuseAWrongListBeforeAnythingMoves) {
  auto sums = area.allocate<int>(6, {.name = "sums"});
  const std::array beyond{0, 1, 6};
  const std::array negative{0, -1, 2};
  std::array values{1, 1, 1};
  const auto there = sums.on(next);
  EXPECT_ERROR(InvalidArgument, dma.put(there.select(beyond), values), "index 6", "entry 2",
               "sums");
  EXPECT_ERROR(InvalidArgument, dma.get(values, there.select(negative)), "index -1", "entry 1");
  EXPECT_ERROR(InvalidArgument, dma.accumulate(there.select(beyond), values, Op::sum), "index 6");
  EXPECT_ERROR(InvalidArgument, dma.get(values, there.select(values)), "its own list");
  EXPECT_ERROR(InvalidArgument, dma.put(there.select(std::span(beyond).first(2)), values), "of 3",
               "of 2");
  dma.fence();
  EXPECT_TRUE(is_zeroed(sums));
  EXPECT_EQ(values, (std::array{1, 1, 1}));
}

}  // namespace
}  // namespace transom::test
