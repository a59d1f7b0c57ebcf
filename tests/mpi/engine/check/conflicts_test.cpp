// Two requests on the same bytes.

#include "mpi/engine/check/program.hpp"

namespace transom::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, Program, ::testing::Bool(),
                         [](const auto& run) { return run.param ? "faulty" : "twin"; });

TEST_P(Program, PutsTwice) {
  const std::string first = "rank 0's put at conflicts_test.cpp:" + std::to_string(__LINE__ + 3);
  const std::string second = "rank 0's put at conflicts_test.cpp:" + std::to_string(__LINE__ + 4);
  on(0, [&] {
    engine.put(cells(2, 2), ones);
    if (!faulty) engine.flush();
    engine.put(cells(2, 2), ones);
  });
  expect_report({second + " writes bytes 8 to 23 of rank 2's part of buffer \"table\", which " +
                 first + " writes"});
}

TEST_P(Program, OverlapsItsPutsByOneElement) {
  on(0, [&] {
    engine.put(cells(2), ones);
    engine.put(cells(2, faulty ? 3 : 4), ones);
  });
  expect_report({"bytes 12 to 15 of rank 2's"});
}

TEST_P(Program, GetsWhatItHasJustPut) {
  on(0, [&] {
    const Request put = engine.put(cells(2), ones);
    if (!faulty) put.wait();
    engine.get(got, cells(2));
  });
  expect_report({"rank 0's get", "reads bytes 0 to 15", "rank 0's put"});
}

TEST_P(Program, PutsOverWhatItIsGetting) {
  on(0, [&] {
    const Request get = engine.get(got, cells(2));
    if (!faulty) get.wait();
    engine.put_value(cells(2, 1, 1), 5);
  });
  expect_report({"put_value", "writes bytes 4 to 7", "rank 0's get"});
}

TEST_P(Program, GetsTwiceIntoOnePlace) {
  on(0, [&] {
    engine.get(got, cells(1));
    engine.get(faulty ? got : ones, cells(2));
  });
  expect_report({"writes 16 bytes of rank 0's own memory", "rank 0's get"});
}

TEST_P(Program, ForwardsWhatHasNotCome) {
  on(0, [&] {
    const Request get = engine.get(got, cells(1));
    if (!faulty) get.wait();
    engine.put(cells(2), got);
  });
  expect_report({"rank 0's put", "reads 16 bytes of rank 0's own memory", "rank 0's get"});
}

TEST_P(Program, GetsIntoThePutsSource) {
  on(0, [&] {
    const Request put = engine.put(cells(1), ones);
    if (!faulty) put.wait_source();
    engine.get(ones, cells(2));
  });
  expect_report({"writes 16 bytes of rank 0's own memory", "rank 0's put"});
}

TEST_P(Program, OnOneNodeGetsIntoASignalledSource) {
  on(0, [&] {
    const Request put = engine.put(cells(1), ones, arrived);
    if (!faulty) put.wait_source();
    engine.get(ones, cells(2));
  });
  expect_report({"writes 16 bytes of rank 0's own memory", "rank 0's put"});
}

TEST_P(Program, LosesALargeSourceToItsOwnError) {
  const auto large = checked.allocate<int>(100'000);
  on(0, [&] {
    const std::vector<int> brief(large.size());
    engine.put(large.on(2), brief);
    if (faulty) engine.put(large.on(2), brief);
    engine.flush();
  });
  expect_report({"bytes 0 to 399999"});
}

TEST_P(Program, OnOneNodeSkipsAWaitOnASignalInAReusedBlock) {
  on(0, [&] {
    for (int i = 0; i < 3; ++i) engine.notify(2, arrived);
  });
  arrived = {};
  arrived = checked.signal();
  on(0, [&] { engine.put(cells(2), ones, arrived); });
  on(2, [&] {
    if (!faulty) engine.wait(arrived, 1);
    engine.get(got, cells(2));
  });
  expect_report({"rank 0's put", "rank 2's get"});
}

TEST_P(Program, TakesAFreeSourceForADelivery) {
  on(0, [&] {
    const Request put = engine.put(cells(2), ones);
    faulty ? put.wait_source() : put.wait();
    engine.put(cells(2), got);
  });
  expect_report({"bytes 0 to 15 of rank 2's"});
}

TEST_P(Program, WaitsForTheWrongRequest) {
  on(0, [&] {
    const std::array puts{engine.put(cells(2), ones), engine.put(cells(2, 4), ones)};
    puts.at(faulty ? 1 : 0).wait();
    engine.get(got, cells(2));
  });
  expect_report({"reads bytes 0 to 15"});
}

TEST_P(Program, FlushesTheWrongEngine) {
  on(0, [&] {
    engine.put(cells(2), ones);
    (faulty ? other : engine).flush();
    other.get(got, cells(2));
  });
  expect_report({"rank 0's get", "rank 0's put"});
}

TEST_P(Program, CrossesARowWithAColumn) {
  on(0, [&] {
    const auto matrix = cells(2, 0, 16).shape(4, 4);
    engine.put(matrix.box({0, 1}, {4, 1}), ones);
    engine.put(faulty ? matrix.box({2, 0}, {1, 4}) : matrix.box({0, 2}, {4, 1}), ones);
  });
  expect_report({"bytes 36 to 39 of rank 2's"});
}

// Each of these puts has more elements than the table has records.
TEST_P(Program, OverlapsALargeTransposedPutAtItsEnd) {
  constexpr std::size_t side = 1024;
  const auto large = checked.allocate<char>(side * side + 1, {.name = "large"});
  const std::vector<char> values(side * side);
  on(0, [&] {
    engine.put(large.on(2).slice(0, side * side).shape(side, side),
               view(values).shape(side, side).transpose());
  });
  on(1, [&] { engine.put_value(large.on(2).slice(side * side - (faulty ? 1 : 0), 1), 'x'); });
  expect_report({"bytes 1048575 to 1048575 of rank 2's part of buffer \"large\""});
}

TEST_P(Program, InterleavesLargeStridedPuts) {
  constexpr std::size_t count = 800'000;
  const auto large = checked.allocate<char>(4 * count);
  const std::vector<char> values(count);
  const auto every_other = [&](std::size_t first) {
    return large.on(2).slice(first, 2 * count).step(2);
  };
  on(0, [&] { engine.put(every_other(0), values); });
  on(1, [&] { engine.put(every_other(faulty ? 2 * count - 2 : 1), values); });
  expect_report({"bytes 1599998 to 1599998 of rank 2's"});
}

TEST_P(Program, ScattersTwoGetsOntoOneElement) {
  const std::array first{0, 9, 3, 6};
  const std::array second{1, faulty ? 6 : 7, 2, 8};
  on(0, [&] {
    engine.get(table.view().select(first), cells(1));
    engine.get(table.view().select(second), cells(2));
  });
  expect_report({"bytes 24 to 27 of rank 0's part of buffer \"table\""});
}

TEST_P(Program, AccumulatesOntoAPut) {
  on(0, [&] {
    faulty ? engine.put(cells(2), ones) : engine.accumulate(cells(2), ones, Op::sum);
    engine.accumulate(cells(2), ones, Op::sum);
  });
  expect_report({"accumulate", "updates bytes 0 to 15"});
}

TEST_P(Program, CountsBeforeItsResetHasLanded) {
  on(0, [&] {
    engine.put_value(cells(2, 0, 1), 0);
    if (!faulty) engine.flush();
    engine.fetch_add(cells(2, 0, 1), 1);
  });
  expect_report({"fetch_add at conflicts_test.cpp", "put_value"});
}

TEST_P(Program, PutsFromTwoRanks) {
  on(0, [&] { engine.put(cells(2), ones); });
  if (!faulty) fence();
  on(1, [&] { engine.put(cells(2, 2), ones); });
  expect_report(
      {"rank 0's put", "rank 1's put", "bytes 8 to 15 of rank 2's part of buffer \"table\""});
}

TEST_P(Program, TakesABarrierForAFence) {
  on(0, [&] {
    engine.put(cells(2), ones);
    if (!faulty) engine.flush();
  });
  on(1, [&] { engine.get(got, cells(2)); });
  expect_report({"rank 0's put", "rank 1's get"});
}

TEST_P(Program, ReadsASumThatIsStillGrowing) {
  for (const int adder : {0, 1}) on(adder, [&] { engine.accumulate(cells(2), ones, Op::sum); });
  if (!faulty) fence();
  on(2, [&] { engine.get(got, cells(2)); });
  expect_report({"rank 2's get", "accumulate"});
}

TEST_P(Program, PutsIntoTheSourceOfItsTargetsPut) {
  on(1, [&] { engine.put(cells(2), cells(1)); });
  on(0, [&] { engine.put(cells(1, faulty ? 0 : 4), ones); });
  // From another node it may land first, and is then found as a change of that source.
  expect_report({one_node ? "rank 0's put" : "", "rank 1's put", "of rank 1's part"});
}

TEST_P(Program, SignalsOnAnotherEngine) {
  on(0, [&] {
    engine.put(cells(2), ones);
    (faulty ? other : engine).notify(2, arrived);
  });
  on(2, [&] {
    engine.wait(arrived, 1);
    engine.get(got, cells(2));
  });
  expect_report({"rank 0's put", "rank 2's get"});
}

TEST_P(Program, SignalsAThirdRank) {
  on(0, [&] {
    engine.put(cells(2), ones);
    if (!faulty) engine.flush();
    engine.notify(1, arrived);
  });
  on(1, [&] {
    engine.wait(arrived, 1);
    engine.get(got, cells(2));
  });
  expect_report({"rank 0's put", "rank 1's get"});
}

TEST_P(Program, OnOneNodeForgetsToWaitForASignal) {
  on(0, [&] { engine.put(cells(2), ones, arrived); });
  on(2, [&] {
    if (!faulty) engine.wait(arrived, 1);
    engine.put(cells(1), cells(2));
  });
  expect_report({"rank 0's put", "rank 2's put"});
}

TEST_P(Program, OnOneNodeWaitsForOneSignalTooFew) {
  on(0, [&] {
    engine.put(cells(2), ones, arrived);
    engine.put(cells(2, 4), ones, arrived);
  });
  on(2, [&] {
    engine.wait(arrived, faulty ? 1 : 2);
    engine.get(got, cells(2, 4));
  });
  expect_report({"bytes 16 to 31", "rank 0's put", "rank 2's get"});
}

TEST_P(Program, TakesAnEnginesEndForAFlush) {
  on(0, [&] { Engine(checked).put(cells(2), ones); });
  if (!faulty) fence();
  on(1, [&] { engine.put(cells(2), ones); });
  expect_report({"rank 0's put", "rank 1's put"});
}

TEST_P(Program, RacesOnExposedMemory) {
  std::vector<int> own(8);
  const auto exposed = checked.expose(own, {.name = "own array"});
  for (const int writer : {0, 1}) {
    const std::size_t first = static_cast<std::size_t>(writer) * (faulty ? 3 : 4);
    on(writer, [&] { engine.put(exposed.on(2).slice(first, 4), ones); });
  }
  expect_report({"bytes 12 to 15 of rank 2's part of buffer \"own array\""});
}

TEST_P(Program, RacesOnAHeapBuffer) {
  const auto node = checked.heap().allocate<int>(4, {.name = "node"});
  HeapHandle<int> handle = node.handle();
  MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 2, MPI_COMM_WORLD);
  on(0, [&] { engine.put(checked.heap().view(handle), ones); });
  if (!faulty) fence();
  on(2, [&] { engine.get(got, node); });
  expect_report({"bytes 0 to 15 of rank 2's part of buffer \"node\"", "rank 0's put"});
}

}  // namespace
}  // namespace transom::test
