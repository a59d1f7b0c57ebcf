// Waits that sleep, as they do beside a busy program, still end and still serve other ranks.
#include "mpi/comm/team.hpp"
#include "support/busy_core.hpp"
#include "support/world.hpp"

#include <sched.h>

namespace transom::test {
namespace {

class SleepingWaits : public WithArea {
 protected:
  const BusyCore busy;
};

TEST_F(SleepingWaits, EndOnASignalAFenceAndAHalo) {
  const Signal signal = area.signal();
  const Grid<1> grid{{size}, {1}, {1}, {true}};
  Halo halo(dma, grid);
  std::vector<int> cells(grid.cells(), rank);

  if (rank == 0) dawdle();
  dma.notify(next, signal);
  dma.wait(signal, 1);
  if (rank == last) dawdle();
  dma.fence();
  if (rank == 0) dawdle();
  halo.exchange(cells);
  EXPECT_EQ(cells, (std::vector{previous, rank, next}));
}

TEST_F(SleepingWaits, ExecuteOtherRanksRequests) {
  const auto count = area.allocate<std::int64_t>(1);
  if (rank == last) {
    dawdle();
    for (std::int64_t i = 0; i < 10; ++i) EXPECT_EQ(dma.fetch_add(count.on(0), 1), i);
  }
  dma.fence();
}

TEST_F(SleepingWaits, DriveTheApplicationsMessages) {
  SKIP_UNLESS(size > 1);
  const Signal received = area.signal();
  std::vector<char> message(std::size_t{1} << 20U);
  const int bytes = static_cast<int>(message.size());
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Irecv(message.data(), bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
    dma.wait(received, 1);
    finish(request);
  } else if (rank == 1) {
    dawdle();
    MPI_Issend(message.data(), bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
    dma.wait(request);
    dma.notify(0, received);
  }
  dma.fence();
}

using Teams = WithArea;

TEST_F(Teams, KnowWhenRanksOutnumberTheirProcessors) {
  cpu_set_t usual;
  ASSERT_EQ(sched_getaffinity(0, sizeof usual, &usual), 0);
  const auto shared = static_cast<std::size_t>(sum_over_ranks(rank == 0 ? sched_getcpu() : 0));
  cpu_set_t one{};
  CPU_SET(shared, &one);
  const bool are_all_bound = sum_over_ranks(sched_setaffinity(0, sizeof one, &one)) == 0;
  const detail::Team crowded(MPI_COMM_WORLD);
  ASSERT_EQ(sched_setaffinity(0, sizeof usual, &usual), 0);
  SKIP_UNLESS(are_all_bound);
  EXPECT_EQ(crowded.wait_policy().is_oversubscribed, count_on_node() > 1);
  EXPECT_FALSE(detail::Team(MPI_COMM_SELF).wait_policy().is_oversubscribed);
}

}  // namespace
}  // namespace transom::test
