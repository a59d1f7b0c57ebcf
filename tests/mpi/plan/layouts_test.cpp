// Where ghosts may lie: wide, lopsided, staggered, and anywhere in a mesh's field.
#include "support/plan_checks.hpp"
#include "support/world.hpp"

#include <set>

namespace transom::test {
namespace {

class Layouts : public WithArea {
 protected:
  // Building is slow where MPI spins on too few cores.
  const unsigned seeds = size <= 2 ? 30 : 6;
};

TEST_F(Layouts, OfRandomGridsWorkInBothDirections) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    check_random_halo<Block<1>>(dma, seed, rank, size, in_place);
    check_random_halo<Block<2>>(dma, seed + 100, rank, size, in_place);
    check_random_halo<Block<3>>(dma, seed + 200, rank, size, in_place);
    if (seed % 3 == 0) check_random_halo<Block<4>>(dma, seed, rank, size, in_place);
  }
}

TEST_F(Layouts, OfRandomStaggeredGridsWorkInBothDirections) {
  for (unsigned seed = 0; seed < seeds / 2; ++seed) {
    check_random_staggering<2>(dma, seed, rank, size, in_place);
    check_random_staggering<3>(dma, seed, rank, size, in_place);
  }
}

TEST_F(Layouts, OfRandomMeshesWorkInBothDirections) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    check_random_halo<PlacedPatch>(dma, seed, rank, size, in_place);
    if (seed % 3 == 0) check_random_halo<Patch>(dma, seed, rank, size, in_place);
  }
}

// Within its first runs in each direction, a plan tries both kinds of store on large messages.
TEST_F(Layouts, OfLargeMessagesWorkByEitherKindOfStore) {
  const auto repeat = [&](auto part_of) {
    const auto own = part_of(rank);
    Halo halo(dma, own.layout());
    for (int i = 0; i < 3; ++i) check_both_directions(halo, part_of, part_of, rank, size, in_place);
  };
  repeat([&](int any) { return Patch(2, any, size, 5000); });
  for (const bool column_major : {false, true}) {
    repeat([&](int any) {
      Block<3> block(0, any, size);
      block.grid = {{1, 1, size}, {3, 710, 2}, {1, 1, 1}, {true, false, true}, column_major};
      block.origin = {0, 0, 2 * static_cast<std::size_t>(any)};
      block.global = {3, 710, 2 * ranks};
      return block;
    });
  }
}

TEST_F(Layouts, MayReachPastTheNeighbour) {
  Halo halo(dma, Grid<1>{.ranks = {size}, .interior = {2}, .width = {3}, .periodic = {true}});
  std::array u{-1, -1, -1, 2 * rank, 2 * rank + 1, -1, -1, -1};
  halo.exchange(u);
  for (int i = 0; const int value : u)
    EXPECT_EQ(value, (2 * rank - 3 + i++ + 4 * size) % (2 * size));

  std::set<int> others{(rank + 2 * size - 2) % size, previous, next, (rank + 2) % size};
  others.erase(rank);
  EXPECT_EQ(halo.neighbours(), std::vector(others.begin(), others.end()));
}

TEST_F(Layouts, MayBeWiderOnOneSide) {
  const Grid<1> grid{
      .ranks = {size}, .interior = {4}, .width = {1}, .periodic = {true}, .width_above = {{2}}};
  ASSERT_EQ(grid.cells(), 7U);
  std::array u{-1, 4 * rank, 4 * rank + 1, 4 * rank + 2, 4 * rank + 3, -1, -1};
  Halo(dma, grid).exchange(u);
  for (int i = 0; const int value : u)
    EXPECT_EQ(value, (4 * rank - 1 + i++ + 4 * size) % (4 * size));
}

TEST_F(Layouts, MayBeStaggeredAndStillTakeOneMessage) {
  const Grid<2> centres{.ranks = {size, 1}, .interior = {3, 2}, .width = {1, 1}};
  Grid<2> x_faces = centres;
  Grid<2> y_faces = centres;
  if (rank == last) ++x_faces.interior[0];
  ++y_faces.interior[1];
  const auto field = [&](const Grid<2>& grid, bool exchanged) {
    const auto [rows, columns] = grid.extents();
    std::vector<double> values(grid.cells(), -1);
    const std::size_t first = exchanged && rank > 0 ? 0 : 1;
    for (std::size_t i = first; i < rows - (exchanged && rank < last ? 0 : 1); ++i) {
      for (std::size_t j = 1; j + 1 < columns; ++j)
        values[i * columns + j] = static_cast<double>((3 * me + i) * columns + j);
    }
    return values;
  };
  Halo halo(dma, {centres, x_faces, y_faces});
  auto p = field(centres, false);
  auto u = field(x_faces, false);
  auto v = field(y_faces, false);
  EXPECT_ERROR(InvalidArgument, halo.exchange(p, u), "3 grids", "given 2");
  EXPECT_ERROR(InvalidArgument, halo.exchange(p, u, p), "field 2", "its grid has 5x5");

  barrier();
  const std::size_t before = spy::counts().messages;
  halo.exchange(p, u, v);
  const std::size_t messages = spy::counts().messages - before;
  barrier();
  EXPECT_EQ(p, field(centres, true));
  EXPECT_EQ(u, field(x_faces, true));
  EXPECT_EQ(v, field(y_faces, true));
  const auto by_mpi = [&](int peer) { return !is_direct(peer); };
  EXPECT_EQ(messages, std::ranges::count_if(halo.neighbours(), by_mpi));
}

TEST_F(Layouts, MayMixOwnedCellsAndGhosts) {
  const std::array ghosts{3 * previous + 2, 3 * next};
  const std::array owned_at{0, 2, 4};
  const std::array ghosts_at{1, 3};
  Halo halo(dma, Mesh{IndexRange{3 * rank, 3}, ghosts, owned_at, ghosts_at, 6});
  std::array u{3 * rank, -1, 3 * rank + 1, -1, 3 * rank + 2, -7};
  halo.exchange(u);
  EXPECT_EQ(u, (std::array{3 * rank, ghosts[0], 3 * rank + 1, ghosts[1], 3 * rank + 2, -7}));
  EXPECT_ERROR(InvalidArgument, halo.exchange(std::span(u).first(5)), "has 5", "have 6 cells");

  // This may be two values a cell, with their axis forgotten.
  Halo exact(dma, Mesh{IndexRange{3 * rank, 3}, ghosts, owned_at, ghosts_at});
  std::array<int, 10> pairs{};
  EXPECT_ERROR(InvalidArgument, exact.exchange(pairs), "has 10", "have 5 cells", "Mesh::cells");

  std::array ghosts_first{-1, -1, 3 * rank, 3 * rank + 1, 3 * rank + 2};
  Halo(dma, Mesh{IndexRange{3 * rank, 3}, ghosts, IndexRange{2, 3}, IndexRange{0, 2}})
      .exchange(ghosts_first);
  EXPECT_EQ(ghosts_first[0], ghosts[0]);
  EXPECT_EQ(ghosts_first[1], ghosts[1]);
}

TEST_F(Layouts, OfMeshesAreRefusedOnEveryRankIfTheyDoNotFit) {
  const std::array ghosts{3 * next};
  const Mesh sound{IndexRange{3 * rank, 3}, ghosts};
  const auto build = [&](const Mesh& of_last) { return Halo(dma, rank == last ? of_last : sound); };
  const std::string culprit = "rank " + std::to_string(last);
  const std::array repeated{0, 5, 5};
  const std::array negative{-1};
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, repeated}), culprit,
               "owned cell 1 and its owned cell 2 both have place 5");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, IndexRange{1, 3}}), culprit,
               "owned cell 2 and its ghost 0 both have place 3");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, {}, negative}), "ghost 0 has place -1");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, {}, repeated}), "`ghosts_at` has 3");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, {}, {}, 3}), "`cells` is 3", "of 4");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, ghosts, {}, {}, SIZE_MAX}), "`cells` is -1");
  EXPECT_ERROR(InvalidArgument, build({IndexRange{0, -4}}), culprit, "`owned` has -4");
  EXPECT_ERROR(InvalidArgument, build({IndexRange{0, 1L << 32U}}), "0 to 4294967295 cells");
  EXPECT_ERROR(InvalidArgument, build({IndexRange{INT64_MAX, 2}}), "beyond 64-bit");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, negative}), culprit, "index -1",
               "no rank owns");
  EXPECT_ERROR(InvalidArgument, build({sound.owned, IndexRange{3 * size - 1, 2}}),
               "index " + std::to_string(3 * size), "no rank owns");
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, build({IndexRange{3 * last - 1, 4}}), "(entry 2) and by",
                 culprit + " (entry 0)");
  }
}

}  // namespace
}  // namespace transom::test
