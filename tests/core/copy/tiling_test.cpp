#include "core/copy/copy.hpp"
#include "support/matchers.hpp"

#include <transom/layout/mdspan.hpp>
#include <transom/layout/tiling.hpp>

#include <numeric>
#include <ranges>
#include <vector>

#if defined(TEST_CUDA_MDSPAN) && __has_include(<cuda/std/mdspan>)
#include <cuda/std/mdspan>
#define TEST_MDSPAN cuda::std
#elif defined(__cpp_lib_mdspan)
#define TEST_MDSPAN std
#endif

namespace transom::test {
namespace {

class Layouts : public ::testing::Test {
 protected:
  Layouts() { std::iota(cells.begin(), cells.end(), 0); }

  template <class To, class From>
  static void copy(const To& to, const From& from) {
    detail::copy({"copy", detail::Access::descriptor(to), detail::Access::descriptor(from)});
  }

  template <class T, std::size_t N>
  static std::vector<int> flat(const View<T, N>& given) {
    std::vector<int> values(given.size());
    copy(view(values), given);
    return values;
  }

  std::vector<int> cells = std::vector<int>(35);
  const View<int, 2> grid = view(cells).shape(5, 7);
};

TEST_F(Layouts, TakeSteps) {
  EXPECT_EQ(flat(grid.step(4).step(3, 1)), (std::vector{0, 3, 6, 28, 31, 34}));
  EXPECT_EQ(flat(grid.step(PTRDIFF_MAX).step(7, 1)), std::vector{0});
  EXPECT_ERROR(InvalidArgument, grid.step(0), "step of 0");
  EXPECT_ERROR(InvalidArgument, grid.step(SIZE_MAX), "step of -1");
  EXPECT_ERROR(InvalidArgument, grid.step(1, 2), "axis 2");
}

TEST_F(Layouts, PermuteTheirAxes) {
  const auto cube = view(cells).slice(0, 12).shape(2, 3, 2);
  EXPECT_EQ(cube.permute({1, 2, 0}).extents(), (std::array<std::size_t, 3>{3, 2, 2}));
  EXPECT_EQ(flat(cube.permute({1, 2, 0})), (std::vector{0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11}));
  EXPECT_ERROR(InvalidArgument, cube.permute({0, 1, 1}), "axis 1 twice");
  EXPECT_ERROR(InvalidArgument, cube.permute({0, 1, 3}), "axis 3");
}

TEST_F(Layouts, AreCoveredOnceByRaggedTiles) {
  const Tiling tiles(grid, {2, 3});
  static_assert(std::ranges::forward_range<decltype(tiles)> &&
                std::is_trivially_copyable_v<Tiling<int, 2>>);
  EXPECT_EQ(tiles.counts(), (std::array<std::size_t, 2>{3, 3}));
  EXPECT_EQ(flat(tiles.at({1, 2})), (std::vector{20, 27}));
  EXPECT_EQ(flat(tiles[7]), (std::vector{31, 32, 33}));
  std::vector<int> seen;
  for (const auto tile : tiles) std::ranges::copy(flat(tile), std::back_inserter(seen));
  std::ranges::sort(seen);
  EXPECT_EQ(seen, cells);

  EXPECT_EQ(Tiling(grid.slice(0, 0), {2, 3}).size(), 0U);
  EXPECT_ERROR(InvalidArgument, tiles[9], "no tile 9 among 9");
  EXPECT_ERROR(InvalidArgument, tiles.at({3, 0}), "no tile 3");
  EXPECT_ERROR(InvalidArgument, Tiling(grid, {2, 0}), "extent of 0");
}

TEST_F(Layouts, PadTheirBorderTiles) {
  const Tiling tiles(View<const int, 2>(grid), {3, 3});
  std::vector<int> room(9, 99);
  copy(tiles.pad(5, room, -1), tiles[5]);
  EXPECT_EQ(room, (std::vector{27, -1, -1, 34, -1, -1, -1, -1, -1}));
  EXPECT_ERROR(InvalidArgument, tiles.pad(0, view(room).slice(0, 8)), "3x3");
}

TEST_F(Layouts, ConvertToAndFromMdspan) {
#ifdef TEST_MDSPAN
  namespace lib = TEST_MDSPAN;
  using Extents = lib::dextents<std::size_t, 2>;
  const lib::mdspan<int, Extents, lib::layout_left> fortran(cells.data(), 2, 3);
  EXPECT_EQ(flat(from_mdspan(fortran)), (std::vector{0, 2, 4, 1, 3, 5}));

  using Strided = lib::mdspan<int, Extents, lib::layout_stride>;
  const auto corner = to_mdspan<Strided>(grid.box({3, 4}, {2, 3}).transpose());
  EXPECT_EQ(corner.extent(0), 3U);
  EXPECT_EQ((corner[lib::array<std::size_t, 2>{2, 1}]), 34);
  EXPECT_ERROR(InvalidArgument, to_mdspan<Strided>(view(&cells[9], {2, 2}, {-2, 1})),
               "stride of -2");
#else
  GTEST_SKIP() << "needs an mdspan: the standard library's, or CUDA 13's";
#endif
}

}  // namespace
}  // namespace transom::test
