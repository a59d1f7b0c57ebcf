// Tests that fail on the last rank alone, to show that the harness reports them and ends.
#include "support/world.hpp"

namespace transom::test {
namespace {

using Harness = WithArea;

TEST_F(Harness, DISABLED_Fails) { EXPECT_NE(rank, last) << "planted"; }

TEST_F(Harness, DISABLED_FailsFatally) {
  ASSERT_NE(rank, last) << "planted";
  dma.fence();
}

TEST_F(Harness, DISABLED_Hangs) {
  const Signal never = area.signal();
  if (rank == last) dma.wait(never, 1);
}

}  // namespace
}  // namespace transom::test
