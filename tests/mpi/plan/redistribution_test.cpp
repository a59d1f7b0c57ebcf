#include "support/allocations.hpp"
#include "support/plan_checks.hpp"
#include "support/world.hpp"

namespace transom::test {
namespace {

class Redistributions : public WithArea {
 protected:
  const Box<2> rows{{2 * me, 0}, {2, 3 * ranks}};
  const Box<2> columns{{0, 3 * me}, {2 * ranks, 3}};
};

TEST_F(Redistributions, MoveRandomBoxesInAnyLayout) {
  for (unsigned seed = 0; seed < (size <= 2 ? 24 : 4); ++seed) {
    check_random_redistribution<1>(dma, seed, rank, size, in_place);
    check_random_redistribution<2>(dma, seed, rank, size, in_place);
    check_random_redistribution<3>(dma, seed, rank, size, in_place);
    if (seed % 2 == 0) check_random_redistribution<4>(dma, seed, rank, size, in_place);
  }
}

TEST_F(Redistributions, GatherToOneRankAndSpreadToAll) {
  const Box<2> whole{{}, {2 * ranks, 3 * ranks}};
  const Box<2> on_first = rank == 0 ? whole : Box<2>();
  const auto own = cells_of(rows, 2, false);
  std::vector<std::int64_t> gathered(on_first.size() * 2);
  Redistribution gather(dma, on_first, rows);
  const auto own_cells = view(own).shape(rows.size(), 2);
  rank == 0 ? gather.run(view(gathered).shape(whole.size(), 2), own_cells)
            : gather.run(gathered, own_cells);  // an empty array needs no axis of levels
  EXPECT_EQ(gathered, cells_of(on_first, 2, false));

  auto everywhere = area.allocate<std::int64_t>(whole.size() * 2);
  Redistribution(dma, whole, on_first)
      .run(everywhere.view().shape(whole.size(), 2), view(gathered).shape(on_first.size(), 2));
  EXPECT_EQ(contents(everywhere), cells_of(whole, 2, false));
}

TEST_F(Redistributions, CarryLargeMessagesAndAllocateOnlyOnce) {
  const Box<2> have{{150 * me, 0}, {150, 130 * ranks}};
  const Box<2> want{{0, 130 * me}, {150 * ranks, 130}};
  Redistribution plan(dma, want, have);
  const auto from = cells_of(have, 1, false);
  const auto expected = cells_of(want, 1, true);
  std::vector<std::int64_t> to(want.size());
  const auto step = [&] {
    std::ranges::fill(to, 0);
    plan.start(view(to).shape(130, 150 * ranks).transpose(), from);
    plan.finish();
    EXPECT_TRUE(to == expected);
  };
  step();
  EXPECT_EQ(allocations_in(5, step), 0U);
}

TEST_F(Redistributions, RefuseBoxesThatDoNotFitOnEveryRank) {
  const auto build = [&](auto change) {
    Box<2> want = columns;
    Box<2> have = rows;
    if (rank == last) change(want, have);
    return Redistribution(dma, want, have);
  };
  const std::string culprit = "rank " + std::to_string(last);
  EXPECT_ERROR(InvalidArgument, build([](auto&, auto& have) { --have.extent[1]; }), culprit,
               "no rank has the cell at (" + std::to_string(2 * last) + ", " +
                   std::to_string(3 * size - 1) + ")");
  EXPECT_ERROR(InvalidArgument, build([](auto& want, auto&) { ++want.start[0]; }), culprit,
               "no rank has the cell at (" + std::to_string(2 * size));
  EXPECT_ERROR(InvalidArgument, build([](auto& want, auto&) { want.start[0] -= 1; }), culprit,
               "`want`", "(-1, ", "negative");
  EXPECT_ERROR(InvalidArgument, build([](auto&, auto& have) { have.extent.fill(1UL << 40U); }),
               "`have`", "too large");
  if (size == 1) return;
  EXPECT_ERROR(InvalidArgument, build([](auto&, auto& have) { --have.start[0], ++have.extent[0]; }),
               "ranks " + std::to_string(last - 1) + " and " + std::to_string(last), "overlap",
               "from (" + std::to_string(2 * last - 1) + ", 0)");
  EXPECT_ERROR(
      InvalidArgument,
      rank == last ? Redistribution(dma, Box<1>(), Box<1>()) : Redistribution(dma, columns, rows),
      culprit, "1 axis", "rank 0's have 2");
  EXPECT_ERROR(PeerError,
               rank == 0 ? void(Halo(dma, Mesh())) : void(Redistribution(dma, columns, rows)),
               "Halo", "Redistribution");
}

TEST_F(Redistributions, RefuseArraysThatDoNotFitAndCarryOn) {
  Redistribution plan(dma, columns, rows);
  auto from = cells_of(rows, 1, false);
  std::vector<std::int64_t> to(columns.size());
  std::vector<std::int64_t> twice(2 * to.size());
  EXPECT_ERROR(InvalidArgument, plan.run(twice, from), "`to` of a redistribution", "its box has");
  EXPECT_ERROR(InvalidArgument, plan.run(to, twice), "`from` of a redistribution");
  EXPECT_ERROR(InvalidArgument, plan.run(view(twice).shape(to.size(), 2), from), "2 values a cell");
  EXPECT_ERROR(InvalidArgument, plan.run(view(to.data(), {to.size()}, {0}), from), "stride of 0");
  EXPECT_ERROR(InvalidArgument, plan.run(to, device_view(from.data(), from.size())), "device");
  EXPECT_ERROR(InvalidState, plan.finish(), "a redistribution cannot finish");
  plan.run(to, from);
  EXPECT_EQ(to, cells_of(columns, 1, false));

  const Redistribution moved = std::move(plan);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_ERROR(InvalidState, plan.finish(), "redistribution", "moved");
}

TEST_F(Redistributions, FindOutThatANeighbourDiffersOrHasLeft) {
  SKIP_UNLESS(size == 2);
  std::vector<double> u(rows.size());
  std::vector<float> v(rows.size());
  Redistribution one(dma, columns, rows);
  EXPECT_ERROR(InvalidArgument, rank == 0 ? one.run(u, u) : one.run(v, v), "a redistribution",
               "(double)", "(float)");
  Redistribution other(dma, columns, rows);
  if (rank == 0) return;
  EXPECT_ERROR(PeerError, other.run(u, u), "rank 0 has destroyed its redistribution");
}

}  // namespace
}  // namespace transom::test
