// Missing waits, which without the checked mode give the right answer on one node.

#include "mpi/engine/check/program.hpp"

#include <cmath>

namespace transom::test {
namespace {

TEST_P(Program, ReadsADestinationWithoutWaiting) {
  double value = 0;
  bool is_poison = false;
  const auto reals = checked.allocate<double>(1);
  on(0, [&] {
    const Request get = engine.get(view(&value, 1), reals.on(2));
    if (!faulty) get.wait();
    is_poison = std::isnan(value);
  });
  expect_wrong_value(is_poison);
}

TEST_P(Program, LoadsAfterABarrierWithoutAFlush) {
  on(0, [&] {
    engine.put(cells(2), ones);
    if (!faulty) engine.flush();
  });
  expect_wrong_value(rank == 2 && table.span()[0] != 1);
}

TEST_P(Program, IgnoresWhatATestSays) {
  on(0, [&] {
    const Request get = engine.get(got, cells(2));
    while (!get.test() && !faulty) engine.progress();
  });
  expect_wrong_value(rank == 0 && got[0] != 0);
}

TEST_P(Program, TakesASignalForTheEndOfItsGet) {
  on(0, [&] {
    const Request get = engine.get(got, cells(2));
    engine.notify(2, arrived);
    if (!faulty) get.wait();
  });
  expect_wrong_value(rank == 0 && got[0] != 0);
}

TEST_P(Program, PollsForWhatItHasNotSentOff) {
  bool has_come = true;
  on(0, [&] {
    engine.accumulate_value(cells(0, 0, 1), 1, Op::sum);
    if (!faulty) engine.progress();
    has_come = engine.fetch_add(cells(0, 0, 1), 0) == 1;
    for (int i = 0; i < 1'000'000 && !faulty && !has_come; ++i)
      has_come = engine.fetch_add(cells(0, 0, 1), 0) == 1;
  });
  expect_wrong_value(!has_come);
}

TEST_P(Program, ReadsAThreadsAccumulateBeforeTheFence) {
  std::jthread([&] { Engine(checked).put_value(cells(next, 1, 1), 1); }).join();
  std::jthread([&] { Engine(checked).accumulate_value(cells(rank, 0, 1), 2, Op::sum); }).join();
  engine.accumulate_value(cells(rank, 0, 1), 3, Op::sum);
  if (!faulty) fence();
  expect_wrong_value(table.span()[0] != 5 || (!faulty && table.span()[1] != 1));
}

TEST_P(Program, FlushesOnlyOneOfItsEngines) {
  on(0, [&] {
    other.put(cells(2), ones);
    (faulty ? engine : other).flush();
  });
  expect_wrong_value(rank == 2 && table.span()[0] != 1);
}

}  // namespace
}  // namespace transom::test
