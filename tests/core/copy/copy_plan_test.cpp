#include "core/copy/copy_plan.hpp"

#include "core/copy/copy.hpp"
#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <numeric>
#include <vector>

namespace transom::test {
namespace {

using detail::CopyPlan;

template <class To, class From>
CopyPlan plan(const To& to, const From& from) {
  return {"put", detail::Access::descriptor(to), detail::Access::descriptor(from)};
}

class Plans : public ::testing::Test {
 protected:
  Plans() { std::iota(from.begin(), from.end(), 0); }
  std::vector<int> to = std::vector<int>(720);
  std::vector<int> from = std::vector<int>(720);
};

TEST_F(Plans, MergeContiguousDimensionsIntoOneRun) {
  const auto whole = plan(view(to).shape(1, 2, 3, 1, 4, 5, 2, 3), view(from));
  EXPECT_TRUE(whole.axes().empty());
  EXPECT_EQ(whole.run(), 720 * sizeof(int));
  EXPECT_TRUE(
      plan(view(to).shape(8, 90).transpose(), view(from).shape(8, 90).transpose()).axes().empty());
}

TEST_F(Plans, KeepOnlyTheAxesThatHaveGaps) {
  const auto slab =
      plan(view(to).shape(8, 9, 10).box({1, 2, 0}, {4, 3, 10}), view(from).slice(0, 120));
  ASSERT_EQ(slab.axes().size(), 1U);
  EXPECT_EQ(slab.axes()[0].extent, 4U);
  EXPECT_EQ(slab.run(), 30 * sizeof(int));

  const auto face =
      plan(view(to).shape(8, 9, 10).box({0, 0, 5}, {8, 9, 1}), view(from).slice(0, 72));
  ASSERT_EQ(face.axes().size(), 1U);
  EXPECT_EQ(face.axes()[0].extent, 72U);
}

TEST_F(Plans, PiecesAddUpToTheWhole) {
  const auto whole = plan(view(to).shape(10, 9, 8), view(from).shape(8, 9, 10).transpose());
  detail::copy(whole);
  const std::vector<int> expected = to;
  for (const std::size_t limit : {1U, 12U, 100U, 700U, 5000U}) {
    to.assign(720, -1);
    std::size_t total = 0;
    whole.for_each_piece(limit, [&](const CopyPlan& piece) {
      EXPECT_LE(piece.bytes(), std::max(limit, sizeof(int)));
      total += piece.bytes();
      detail::copy(piece);
    });
    EXPECT_EQ(total, whole.bytes());
    EXPECT_EQ(to, expected);
  }
}

TEST_F(Plans, SplitBetweenElementsOrSlices) {
  const auto run = plan(view(to), view(from));
  const auto rows = plan(view(to).shape(10, 9, 8), view(from).shape(8, 9, 10).transpose());
  for (const auto& [whole, first_bytes] : {std::pair(run, 1000U), std::pair(rows, 864U)}) {
    detail::copy(whole);
    const std::vector<int> expected = to;
    const auto parts = whole.split(1003);
    ASSERT_TRUE(parts);
    EXPECT_EQ(parts->first.bytes(), first_bytes);
    EXPECT_EQ(parts->second.bytes(), whole.bytes() - first_bytes);
    std::ranges::fill(to, -1);
    detail::copy(parts->first);
    detail::copy(parts->second);
    EXPECT_EQ(to, expected);
    EXPECT_FALSE(whole.split(whole.bytes()));
    EXPECT_FALSE(whole.split(sizeof(int) - 1));
  }
}

TEST_F(Plans, TellInterleavedFacesFromOverlappingOnes) {
  const auto cube = view(to).shape(8, 9, 10);
  const auto layers = [&](int k) { return cube.box({1, 1, k}, {6, 7, 2}); };
  EXPECT_FALSE(may_overlap(plan(layers(0), layers(2))));
  EXPECT_FALSE(may_overlap(plan(layers(8), layers(0))));
  EXPECT_TRUE(may_overlap(plan(layers(0), layers(1))));
}

TEST_F(Plans, RefuseShapesThatDiffer) {
  EXPECT_ERROR(InvalidArgument, plan(view(to).slice(0, 10), view(from).slice(0, 11)),
               "put of 11 elements does not fit a view of 10");
  EXPECT_ERROR(InvalidArgument, plan(view(to).shape(8, 90), view(from).shape(90, 8)), "90x8",
               "8x90");
  EXPECT_ERROR(InvalidArgument, plan(view(to).shape(8, 90), view(from).shape(8, 90, 1)), "flat");
  EXPECT_ERROR(InvalidArgument, plan(view(to.data(), {720}, {0}), view(from)), "stride of 0");
}

TEST_F(Plans, RefuseBadIndices) {
  const auto three = view(to).slice(0, 3);
  const std::vector<int> negative{1, -2, 3};
  const std::vector<std::size_t> beyond{1, 2, 720};
  const std::vector<long> very_negative{LONG_MIN, 0, 0};
  EXPECT_ERROR(InvalidArgument, plan(three, view(from).select(negative)), "index -2 (entry 1");
  EXPECT_ERROR(InvalidArgument, plan(view(from).select(beyond), three), "index 720", "has 720");
  EXPECT_ERROR(InvalidArgument, plan(three, view(from).select(very_negative)), "entry 0");
  EXPECT_ERROR(InvalidArgument, plan(view(to), view(from).select(to)), "its own list");
}

}  // namespace
}  // namespace transom::test
