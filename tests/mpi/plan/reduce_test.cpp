#include "support/allocations.hpp"
#include "support/plan_checks.hpp"
#include "support/world.hpp"

#include <cmath>

namespace transom::test {
namespace {

class HaloReductions : public WithArea {
 protected:
  const Grid<2> slabs{
      .ranks = {size, 1}, .interior = {4, 1}, .width = {1, 0}, .periodic = {true, false}};
};

TEST_F(HaloReductions, AddGhostsToTheCellsThatTheyMirror) {
  std::vector<double> u(6, 1);
  Halo(dma, slabs).reduce(Op::sum, u);
  EXPECT_EQ(u, (std::vector<double>{1, 2, 1, 1, 2, 1}));

  Grid<2> walled = slabs;
  walled.periodic = {};
  std::vector<int> n(6, 1);
  const std::vector<HaloField> fields{n};
  Halo(dma, walled).reduce(Op::sum, fields);
  EXPECT_EQ(n, (std::vector{1, rank == 0 ? 1 : 2, 1, 1, rank == last ? 1 : 2, 1}));
}

TEST_F(HaloReductions, CountAGhostAsOftenAsItIsListed) {
  const std::array ghosts{0, next, 0};
  std::array u{1000, 1, 10, 100};
  Halo(dma, Mesh{IndexRange{rank, 1}, ghosts}).reduce(Op::sum, u);
  EXPECT_EQ(u, (std::array{1010 + (rank == 0 ? 101 * size : 0), 1, 10, 100}));
}

TEST_F(HaloReductions, TakeEveryOperationAndType) { check_operations(dma, rank, size, in_place); }

TEST_F(HaloReductions, GiveTheSameBitsWhicheverRankIsLate) {
  const std::array ghosts{0, 0, 0};
  Halo halo(dma, Mesh{IndexRange{rank, 1}, ghosts});
  std::optional<float> first;
  for (int late = 0; late < size; ++late) {
    const float large = std::ldexp(rank % 2 == 0 ? 1.1F : -1.3F, 24 - 5 * rank);
    std::array u{0.7F, large, 0.3F, -large / 3};
    if (rank == late) dawdle();
    halo.reduce(Op::sum, u);
    EXPECT_EQ(u[0], first.value_or(u[0]));
    first = u[0];
  }
}

TEST_F(HaloReductions, LeaveTheOwnedCellsAloneUntilFinish) {
  Halo halo(dma, slabs);
  std::vector<int> u(6, 1);
  halo.start_reduce(Op::sum, u);
  dma.fence();
  EXPECT_EQ(u, std::vector(6, 1));
  std::fill(u.begin() + 1, u.end() - 1, 10);
  halo.finish();
  EXPECT_EQ(u, (std::vector{1, 11, 10, 10, 11, 1}));
}

TEST_F(HaloReductions, AlternateWithExchangesWithoutAllocating) {
  const std::vector ghosts(rank == 0 ? 5000 : 1, next);
  Halo halo(dma, Mesh{IndexRange{rank, 1}, ghosts});
  std::vector<double> u(1 + ghosts.size());
  int steps = 0;
  const auto step = [&] {
    u[0] = steps++;
    halo.exchange(u);
    halo.reduce(Op::sum, u);
  };
  step();
  EXPECT_EQ(allocations_in(6, step), 0U);
  EXPECT_EQ(u[0], previous == 0 ? 6 * 5001 : 12);
}

TEST_F(HaloReductions, NameAnOperationThatTheTypeLacksAndCarryOn) {
  Halo halo(dma, slabs);
  std::vector<double> u(6, 1);
  std::vector<std::complex<double>> z(6);
  std::vector<std::int16_t> small(6);
  EXPECT_ERROR(InvalidArgument, halo.reduce(Op::bit_or, u), "field 0", "double", "Op::bit_or");
  EXPECT_ERROR(InvalidArgument, halo.reduce(Op::max, u, z), "field 1", "complex", "Op::max");
  EXPECT_ERROR(InvalidArgument, halo.reduce(Op::sum, small), "int16_t", "Op::sum", "4 or 8 bytes");
  EXPECT_ERROR(InvalidArgument, halo.reduce(Op{77}, u), "operation 77");
  halo.reduce(Op::sum, u);
  EXPECT_EQ(u, (std::vector<double>{1, 2, 1, 1, 2, 1}));
}

TEST_F(HaloReductions, FindOutThatANeighbourMakesAnotherCall) {
  SKIP_UNLESS(size == 2);
  std::vector<int> u(6, rank + 1);
  Halo one(dma, slabs);
  EXPECT_ERROR(InvalidArgument, rank == 0 ? one.exchange(u) : one.reduce(Op::sum, u),
               "rank 0 exchanges", "rank 1 reduces by Op::sum", "same call");
  Halo other(dma, slabs);
  EXPECT_ERROR(InvalidArgument, other.reduce(rank == 0 ? Op::min : Op::max, u),
               "rank 0 reduces by Op::min", "rank 1 reduces by Op::max");
  EXPECT_EQ(u, std::vector(6, rank + 1));
}

}  // namespace
}  // namespace transom::test
