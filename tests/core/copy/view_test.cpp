#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <array>
#include <span>
#include <vector>

namespace transom::test {
namespace {

template <std::size_t N>
using Extents = std::array<std::size_t, N>;
template <std::size_t N>
using Strides = std::array<std::ptrdiff_t, N>;

class Views : public ::testing::Test {
 protected:
  std::vector<double> values = std::vector<double>(120);
  View<double> all = view(values);
};

TEST_F(Views, CoverAnyContiguousRange) {
  int plain[3] = {};
  const std::array<char, 5> fixed{};
  EXPECT_EQ(all.data(), values.data());
  EXPECT_EQ(all.size(), 120U);
  EXPECT_EQ(view(plain).size(), 3U);
  EXPECT_EQ(view(std::span(values).last(7)).data(), &values[113]);
  EXPECT_EQ(view(values.data(), 9).size(), 9U);
  static_assert(std::is_same_v<decltype(view(fixed)), View<const char>>);
  static_assert(std::is_convertible_v<View<int, 2>, View<const int, 2>>);
  static_assert(!std::is_convertible_v<View<const int>, View<int>>);
  static_assert(std::is_trivially_copyable_v<View<int, 3>>);
}

TEST_F(Views, Slice) {
  EXPECT_EQ(all.slice(100, 20).slice(5, 2).data(), &values[105]);
  EXPECT_TRUE(all.slice(120, 0).empty());
  const auto rows = all.shape(10, 12).slice(2, 3);
  EXPECT_EQ(rows.data(), &values[24]);
  EXPECT_EQ(rows.extents(), (Extents<2>{3, 12}));
}

TEST_F(Views, ShapeIsRowMajor) {
  EXPECT_EQ(all.shape(4, 5U, 6L).strides(), (Strides<3>{30, 6, 1}));
  EXPECT_EQ(all.shape(std::array{4, 30}).shape(120).extents(), Extents<1>{120});
  EXPECT_EQ(all.shape(1, 2, 1, 3, 2, 5, 1, 2).strides(),
            (Strides<8>{120, 60, 60, 20, 10, 2, 2, 1}));
  EXPECT_EQ(view(values.data(), {6}, {20}).shape(2, 3).strides(), (Strides<2>{60, 20}));
}

TEST_F(Views, BoxTakesIntegersOfAnyType) {
  const int i = 1;
  const std::size_t j = 2;
  const auto box = all.shape(4, 5, 6).box({i, j, 3}, {j, i, 3U});
  EXPECT_EQ(box.data(), &values[45]);
  EXPECT_EQ(box.extents(), (Extents<3>{2, 1, 3}));
  EXPECT_FALSE(box.contiguous());
  EXPECT_TRUE(all.shape(4, 5, 6).box({1, 2, 0}, {1, 2, 6}).contiguous());
}

TEST_F(Views, TransposeReversesTheAxes) {
  const auto turned = all.shape(4, 5, 6).transpose();
  EXPECT_EQ(turned.extents(), (Extents<3>{6, 5, 4}));
  EXPECT_EQ(turned.strides(), (Strides<3>{1, 6, 30}));
}

TEST_F(Views, TakeExplicitStrides) {
  const int rows = 10;
  const std::size_t extents[] = {3, 4};
  const std::ptrdiff_t strides[] = {1, 3};
  EXPECT_EQ(view(values.data(), extents, strides).strides(), (Strides<2>{1, 3}));
  EXPECT_EQ(view(values.data(), {rows, 12}, {1, rows}).box({2, 3}, {1, 1}).data(), &values[32]);
  EXPECT_EQ(view(&values[119], {120}, {-1}).slice(19, 1).data(), &values[100]);
  EXPECT_EQ(view(values.data(), Extents<2>{3, 4}, std::array{8, 1}).strides(), (Strides<2>{8, 1}));
}

TEST_F(Views, RefuseRangesThatDoNotFit) {
  EXPECT_ERROR(InvalidArgument, all.slice(119, 2), "slice of 2 from 119", "120 elements");
  EXPECT_ERROR(InvalidArgument, all.slice(SIZE_MAX, 2), "from -1");
  EXPECT_ERROR(InvalidArgument, all.slice(2, SIZE_MAX), "slice of -1");
  EXPECT_ERROR(InvalidArgument, all.shape(10, 12).box({0, 11}, {1, 2}), "box", "axis 1 has 12");
  EXPECT_ERROR(InvalidArgument, all.shape(10, 12).box({-1, 0}, {1, 1}), "from -1");
}

TEST_F(Views, RefuseShapesThatDoNotFit) {
  const std::size_t wraps_to_120 = (std::size_t{1} << 62U) + 30;
  const std::vector<int> indices{0};
  EXPECT_ERROR(InvalidArgument, all.shape(11, 11), "11x11", "120", "too few");
  EXPECT_ERROR(InvalidArgument, all.shape(10, 10), "slice it first");
  EXPECT_ERROR(InvalidArgument, all.shape(wraps_to_120, 4), "overflows");
  EXPECT_ERROR(InvalidArgument, all.shape(-10, -12), "-10x-12", "negative");
  EXPECT_ERROR(InvalidArgument, all.shape(10, 12).transpose().shape(120), "contiguous");
  EXPECT_ERROR(InvalidArgument, all.shape(10, 12).select(indices, 2), "axis 2", "10x12");
}

TEST_F(Views, RefuseMemoryThatCannotExist) {
  double* const none = nullptr;
  EXPECT_ERROR(InvalidArgument, view(none, 3), "null pointer");
  EXPECT_TRUE(view(none, 0).empty());
  EXPECT_ERROR(InvalidArgument, view(values.data(), {-3}, {1}), "negative");
  EXPECT_ERROR(InvalidArgument, view(values.data(), {3}, {PTRDIFF_MAX / 8}), "strides");
}

}  // namespace
}  // namespace transom::test
