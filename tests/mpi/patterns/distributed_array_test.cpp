#include "support/random_views.hpp"
#include "support/world.hpp"

#include <complex>

namespace transom::test {
namespace {

class DistributedArrays : public WithArea {
 protected:
  /// Calls `visit(i, index)` with the row-major index of each cell of a box in an array.
  template <std::size_t N, class Visit>
  static void for_each_cell(const Box<N>& box, const std::array<std::size_t, N>& extents,
                            Visit visit) {
    for (std::size_t i = 0; i < box.size(); ++i) {
      std::size_t index = 0;
      std::size_t inner = box.size();
      for (std::size_t axis = 0; axis < N; ++axis) {
        inner /= box.extent[axis];
        index = index * extents[axis] + box.start[axis] + i / inner % box.extent[axis];
      }
      visit(i, index);
    }
  }

  template <class T, std::size_t N>
  void expect_holds(const DistributedArray<T, N>& array, const std::vector<T>& model) {
    dma.fence();
    std::vector<T> expected(array.span().size());
    for_each_cell(array.block(rank), array.extents(),
                  [&](std::size_t i, std::size_t index) { expected[i] = model[index]; });
    EXPECT_TRUE(std::ranges::equal(array.span(), expected));
    dma.fence();
  }

  /// Ranks take turns to put to a random box and list, and then all add to one and get one.
  template <std::size_t N>
  void expect_as_serial(std::size_t longest) {
    std::array<std::size_t, N> extents{};
    for (std::size_t& extent : extents) extent = 1 + below(random_, longest);
    DistributedArrayOptions<N> options;
    if (below(random_, 2) == 0) options.ranks[below(random_, N)] = size;
    const DistributedArray<int, N> array(area, extents, options);
    std::vector<int> model(array.size());

    for (int round = 0; round < 4; ++round) {
      Box<N> box;
      for (std::size_t axis = 0; axis < N; ++axis) {
        box.start[axis] = below(random_, extents[axis]);
        box.extent[axis] = 1 + below(random_, extents[axis] - box.start[axis]);
      }
      std::vector<std::size_t> cells(box.size());
      for_each_cell(box, extents, [&](std::size_t i, std::size_t index) { cells[i] = index; });
      if (round % 2 == 1) std::ranges::shuffle(cells, random_);
      const auto part = round % 2 == 1 ? array.select(cells) : array.box(box);
      const auto values = counting(cells.size(), 100 * round);

      if (rank == round % size) dma.put(part, values);
      dma.fence();
      dma.accumulate(part, values, Op::sum);
      for (std::size_t i = 0; i < cells.size(); ++i) model[cells[i]] = values[i] * (1 + size);
      expect_holds(array, model);

      std::vector<int> got(2 * cells.size());
      dma.get(view(got).step(2), part).wait();
      for (std::size_t i = 0; i < cells.size(); ++i) ASSERT_EQ(got[2 * i], model[cells[i]]);
      dma.fence();
    }
  }

 private:
  Random random_{seed()};
};

TEST_F(DistributedArrays, GiveTheFirstBlocksOneCellMore) {
  const DistributedArray<int, 2> array(area, {3, 2 * ranks + 1}, {.ranks = {1, 0}});
  EXPECT_EQ(array.ranks(), (std::array{1, size}));
  EXPECT_EQ(array.block(0), (Box<2>{{0, 0}, {3, 3}}));
  if (size > 1) {
    EXPECT_EQ(array.block(1), (Box<2>{{0, 3}, {3, 2}}));
  }
  EXPECT_EQ(array.local().extents(), array.block(rank).extent);
  EXPECT_EQ(array.owner({2, 2}), 0);
  EXPECT_EQ(array.owner({0, 2 * ranks}), last);
  EXPECT_EQ(std::ranges::count(array.span(), 0), std::ssize(array.span()));
}

TEST_F(DistributedArrays, NumberTheirRanksAsAGridDoes) {
  const DistributedArray<char, 2> array(area, {12, 12});
  const std::array<int, 2> position = Grid<2>{.ranks = array.ranks()}.coordinates(rank);
  EXPECT_EQ(array.ranks()[0] * array.ranks()[1], size);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    EXPECT_EQ(array.block(rank).start[axis],
              std::size_t(12 / array.ranks()[axis] * position[axis]));
  }
}

TEST_F(DistributedArrays, DoWhatASerialArrayDoes) {
  for (int i = 0; i < 3; ++i) {
    expect_as_serial<1>(i == 0 ? 3 : 200);
    expect_as_serial<2>(i == 0 ? 2 : 12);
    expect_as_serial<3>(5);
  }
}

TEST_F(DistributedArrays, TakeLongListsWithRepeats) {
  for (const std::size_t cells : {256 * ranks, std::size_t{1001}}) {
    const DistributedArray<double> table(area, {cells});
    std::vector<int> indices(20'000);
    std::vector<double> model(cells);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      indices[i] = static_cast<int>(i * i % cells);
      model[i * i % cells] += size;
    }
    const std::vector<double> ones(indices.size(), 1);
    dma.accumulate(table.select(indices), ones, Op::sum);
    expect_holds(table, model);
    std::vector<double> got(indices.size());
    dma.get(got, table.select(indices));
    dma.fence();
    EXPECT_TRUE(
        std::ranges::equal(got, indices, {}, {}, [&](int i) { return model[std::size_t(i)]; }));
  }
}

TEST_F(DistributedArrays, TakeAnyElementAndAnyLocalSide) {
  using Complex = std::complex<double>;
  const DistributedArray<Complex, 2> array(area, {2, 3});
  const std::vector<Complex> values{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 6}};
  const std::array backwards{5, 4, 3, 2, 1, 0};
  const auto whole = array.box({0, 0}, {2, 3});
  if (rank == 0) {
    dma.put(whole, view(values).shape(3, 2).transpose()).wait();
    dma.accumulate(whole, view(values).select(backwards), Op::sum).wait();
    dma.accumulate(array.select(backwards), view(values).shape(2, 3).transpose(), Op::sum).wait();
  }
  expect_holds(array, std::vector<Complex>{{13, 13}, {11, 11}, {14, 14}, {7, 7}, {10, 10}, {8, 8}});
  std::vector<Complex> got(6);
  dma.get(view(got).select(backwards), whole).wait();
  EXPECT_EQ(got, (std::vector<Complex>{{8, 8}, {10, 10}, {7, 7}, {14, 14}, {11, 11}, {13, 13}}));
  dma.fence();
}

TEST_F(DistributedArrays, ReadAnOverlappingSourceFirst) {
  const DistributedArray<int> array(area, {300 * ranks});
  std::iota(array.span().begin(), array.span().end(), 300 * rank);
  auto backwards = counting(300, 300 * rank);
  std::ranges::reverse(backwards);
  dma.get(array.local(), array.select(backwards)).wait();
  EXPECT_TRUE(std::ranges::equal(array.span(), backwards));
  dma.put(array.select(backwards), array.local()).wait();
  EXPECT_TRUE(std::ranges::equal(array.span(), counting(300, 300 * rank)));
}

TEST_F(DistributedArrays, HaveOneRequestForAllRanks) {
  const DistributedArray<int> array(area, {5 * ranks});
  const auto values = counting(array.size(), 1);
  Request request;
  if (rank == 0) request = Engine(area).put(array.box({0}, {array.size()}), values);
  request.wait();
  barrier();
  EXPECT_TRUE(std::ranges::equal(array.span(), counting(5, 5 * rank + 1)));
  dma.fence();

  std::vector<int> got(array.size());
  request = dma.get(got, array.box({0}, {array.size()}));
  while (!request.test()) std::this_thread::yield();
  EXPECT_EQ(got, values);
  dma.fence();
}

TEST_F(DistributedArrays, GiveCellsToAtomics) {
  const DistributedArray<long, 2> array(area, {3, 5});
  EXPECT_LT(dma.fetch_add(array.at({2, 3}), 1), size);
  std::vector<long> model(15);
  model[13] = size;
  expect_holds(array, model);
}

TEST_F(DistributedArrays, MayBeEmpty) {
  const DistributedArray<int, 2> none(area, {0, 4});
  const DistributedArray<int> one(area, {1});
  std::vector<int> nothing;
  const std::vector<int> no_indices;
  EXPECT_TRUE(none.local().empty());
  EXPECT_EQ(one.local().size(), rank == 0 ? 1U : 0U);
  dma.put(none.box({0, 1}, {0, 3}), nothing).wait();
  dma.get(nothing, none.select(no_indices)).wait();
  dma.accumulate(one.box({1}, {0}), nothing, Op::sum).wait();
  dma.accumulate_value(one.at(0), 1, Op::sum);
  expect_holds(one, std::vector{size});
}

TEST_F(DistributedArrays, RefuseAWrongPartBeforeAnythingMoves) {
  const DistributedArray<int, 2> array(area, {4, 5}, {.name = "grid"});
  std::vector<int> values(4, 1);
  const std::array beyond{0, 19, 20, 1};
  const std::array negative{0L, -7L, 2L, 3L};
  const std::array fine{0, 19, 2, 3};
  EXPECT_ERROR(InvalidArgument, dma.put(array.select(beyond), values), "index 20", "entry 2",
               "has 20", "grid");
  EXPECT_ERROR(InvalidArgument, dma.get(values, array.select(negative)), "index -7", "entry 1");
  EXPECT_ERROR(InvalidArgument, dma.get(values, array.select(values)), "its own list");
  EXPECT_ERROR(InvalidArgument, (void)array.box({3, 0}, {2, 2}), "2x2 from {3, 0}", "axis 0 has 4");
  EXPECT_ERROR(InvalidArgument, (void)array.at({0, -1}), "at {0, -1}", "axis 1 has 5");
  EXPECT_ERROR(InvalidArgument, (void)array.block(size), "rank");
  EXPECT_ERROR(InvalidArgument, dma.put(array.box({0, 0}, {4, 5}), values), "of 4 elements", "4x5");
  EXPECT_ERROR(InvalidArgument, dma.put(array.box({0, 0}, {4, 1}), view(values).shape(1, 4)), "1x4",
               "4x1");
  EXPECT_ERROR(InvalidArgument, dma.put(array.box({0, 0}, {4, 1}), view(values).select(fine)),
               "index 19");
  EXPECT_ERROR(InvalidArgument, dma.accumulate(array.select(fine), values, static_cast<Op>(9)),
               "number 9");
  const WindowArea other(MPI_COMM_SELF);
  EXPECT_ERROR(InvalidArgument, Engine(other).put(array.select(fine), values), "another area");
  EXPECT_EQ(values, std::vector(4, 1));
  expect_holds(array, std::vector<int>(20));
}

TEST_F(DistributedArrays, CompleteEarlierGetsBeforeTheyThrow) {
  const DistributedArray<int> array(area, {ranks});
  array.span()[0] = 7;
  dma.fence();
  const std::array beyond{size};
  std::array<int, 1> got{};
  std::array<int, 1> other{};
  dma.get(got, array.box({next}, {1}));
  EXPECT_ERROR(InvalidArgument, dma.get(other, array.select(beyond)), "entry 0");
  EXPECT_EQ(got[0], 7);
  dma.fence();
}

TEST_F(DistributedArrays, ThatAreInvalidThrowOnAllRanks) {
  using Matrix = DistributedArray<int, 2>;
  EXPECT_ERROR(InvalidArgument, Matrix(area, {4, -4}), "4x-4", "negative");
  EXPECT_ERROR(InvalidArgument, Matrix(area, {4, 4}, {.ranks = {size + 1, 0}}), "product");
  EXPECT_ERROR(InvalidArgument, Matrix(area, {4, 4}, {.ranks = {-1, -size}}), "{-1, ");
  if (size == 1) return;
  EXPECT_ERROR(InvalidArgument, Matrix(area, {4, 4}, {.ranks = {1, 1}}), "{1, 1}");
  EXPECT_ERROR(InvalidArgument, Matrix(area, {4, rank == 0 ? 7 : 9}), "axis 1", "gave 7",
               "another 9");
  EXPECT_ERROR(InvalidArgument,
               rank == 0 ? (void)Matrix(area, {1, 1}) : (void)DistributedArray<int>(area, {1}),
               "number of axes");
}

}  // namespace
}  // namespace transom::test
