// What is special to the gasnet route. Its first test needs GASNet not to have started.
#include "support/world.hpp"

namespace transom::test {
namespace {

TEST(Gasnet, StartsOnlyOnTheWholeJob) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm pair = MPI_COMM_NULL;  // in the opposite order to GASNet's
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, -rank, &pair);
  if (rank < 2) {
    EXPECT_ERROR(InvalidArgument, WindowArea(pair), "whole job", "MPI_COMM_WORLD");
  }
  WindowArea(MPI_COMM_WORLD).close();
  if (rank >= 2) return;

  WindowArea area(pair);
  auto inbox = area.allocate<int>(1);
  Engine dma(area);
  dma.put_value(inbox.on(1 - area.rank()), rank);
  dma.fence();
  EXPECT_EQ(area.route(1 - area.rank()), Route::gasnet);
  EXPECT_EQ(inbox.span()[0], 1 - rank);
  area.close();
  MPI_Comm_free(&pair);
}

using GasnetSegment = WithArea;

TEST_F(GasnetSegment, WhenFullIsAnErrorAndIsReusedOnceFree) {
  constexpr std::size_t over_half = std::size_t{40} << 20U;
  WindowArea other(MPI_COMM_WORLD);
  auto first = other.allocate<char>(over_half);
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(rank == last ? over_half : 0),
               "GASNET_MAX_SEGSIZE");
  first.span().back() = 'x';
  other.close();
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(over_half), "GASNET_MAX_SEGSIZE");
  EXPECT_EQ(first.span().back(), 'x');
  first = {};
  EXPECT_TRUE(is_zeroed(area.allocate<char>(over_half)));
}

TEST_F(GasnetSegment, IsNotLeftByARequest) {
  SKIP_UNLESS(!maps_neighbours);
  auto buffer = area.allocate<int>(1);
  std::vector<int> local(100'000, 5);
  detail::GlobalPtr stray = detail::Access::inside(buffer.on(next));
  stray.address += std::size_t{1} << 30U;
  for (const std::size_t count : {1U, 100U, 100'000U}) {
    const auto remote = detail::flat_view<int>(stray, count);
    const auto part = view(local).slice(0, count);
    EXPECT_ERROR(Error, dma.put(remote, part).wait(), "not in window");
    EXPECT_ERROR(Error, dma.get(part, remote).wait(), "not in window");
    EXPECT_ERROR(Error, dma.accumulate(remote, part, Op::sum).wait(), "not in window");
  }
  EXPECT_ERROR(Error, dma.fetch_add(detail::flat_view<int>(stray, 1), 1), "not in window");
  EXPECT_EQ(local, std::vector(100'000, 5));
  EXPECT_ERROR(InvalidArgument, buffer.span(next), "does not map");
}

}  // namespace
}  // namespace transom::test
