// Memory that changes or goes too early, and engines in the wrong hands.

#include "mpi/engine/check/program.hpp"

namespace transom::test {
namespace {

TEST_P(Program, ChangesASourceBeforeItsFlush) {
  const std::string put = "rank 0's put at lifetimes_test.cpp:" + std::to_string(__LINE__ + 2);
  on(0, [&] {
    const Request sent = engine.put(cells(2), ones);
    if (!faulty) sent.wait_source();
    ones[3] = 2;
    engine.flush();
  });
  expect_report({"the source of " + put,
                 "changed on its way to bytes 0 to 15 of rank 2's part of buffer \"table\""});
}

TEST_P(Program, TakesProgressForAFlush) {
  on(0, [&] {
    engine.put(cells(2), ones);
    faulty ? engine.progress() : engine.flush();
    ones[0] = 2;
  });
  expect_report({"the source of rank 0's put"});
}

TEST_P(Program, WaitsForASourceAfterChangingIt) {
  on(0, [&] {
    const Request sent = engine.put(cells(2), ones);
    engine.progress();
    if (faulty) ones[0] = 2;
    sent.wait_source();
    ones[0] = 3;
  });
  expect_report({"the source of rank 0's put"});
}

/// The twin's source is gone before its engine is called again, and its pages with it.
TEST_P(Program, OnOneNodeReusesASourceBeforeItsTargetHasWaited) {
  auto source = HostArea().allocate<int>(std::size_t{1} << 24U);
  on(0, [&] {
    engine.put(cells(2), source.span().first(4), arrived);
    if (faulty) source.span()[0] = 1;
    if (faulty) engine.flush();
  });
  on(2, [&] { engine.wait(arrived, 1); });
  source = {};
  expect_report({"the source of rank 0's put"});
}

TEST_P(Program, PutsThroughTheHandleOfAReusedHeapBuffer) {
  auto block = checked.heap().allocate<int>(4);
  const auto handles = checked.allocate<HeapHandle<int>>(1);
  HeapHandle<int> handle = block.handle();
  const auto publish = [&] {
    if (rank == 2) engine.put_value(handles.on(0), handle);
    fence();
  };
  publish();
  block = {};
  block = checked.heap().allocate<int>(4);
  if (!faulty) handle = block.handle();
  publish();
  const auto there = [&] { return checked.heap().view(handles.span()[0]).slice(1, 2); };
  const std::string put = "rank 0's put at lifetimes_test.cpp:" + std::to_string(__LINE__ + 1);
  on(0, [&] { engine.put(there(), view(ones).slice(0, 2)); });
  fence();
  EXPECT_EQ(block.span()[1], rank == 2 && !faulty ? 1 : 0);
  expect_report({put, "stale handle", "16 bytes that rank 2 has freed", "reused"});
}

TEST_P(Program, ChangesASourceBeforeAnotherEnginesFence) {
  on(0, [&] {
    other.put(cells(2), ones);
    other.get(got, cells(1));
    if (faulty) ones[0] = 2;
  });
  fence();
  EXPECT_EQ(table.span()[3], rank == 2 ? 1 : 0);
  EXPECT_EQ(got[3], rank == 0 ? 0 : 7);
  ones[0] = 3;
  expect_report({"the source of rank 0's put"});
}

/// The heap holds four such blocks.
TEST_P(Program, RecyclesHeapBlocksWithoutAFlush) {
  on(0, [&] {
    for (std::size_t turn = 0; turn < 16; ++turn) {
      auto block = checked.heap().allocate<int>(256);
      const Request sent = engine.put(cells(2, 4 * turn), block.view().slice(0, 4));
      if (faulty) ++block.span()[0];
      sent.wait_source();
    }
  });
  expect_report({"the source of rank 0's put"});
}

TEST_P(Program, KeepsAViewOfABufferThatHadLivedLong) {
  WindowArea brief(MPI_COMM_WORLD, {.progress_thread = false, .heap_bytes = 4096, .check = true});
  const auto churn = [&](int allocations) {
    while (allocations-- > 0) static_cast<void>(brief.heap().allocate<int>(1));
  };
  on(0, [&] {
    auto block = brief.heap().allocate<int>(4, {.name = "block"});
    const auto source = block.view();
    churn(16'000);
    if (faulty) block = {};
    churn(8'000);
    Engine(brief).get(got, source).wait();
  });
  brief.close();
  expect_report({"buffer \"block\"", "freed"});
}

TEST_P(Program, ReusesOneStagingBufferInALoop) {
  on(0, [&] {
    for (const int peer : {1, 2}) {
      std::ranges::fill(ones, peer);
      engine.put(cells(peer), ones);
      if (!faulty) engine.flush();
    }
  });
  expect_report({"changed on its way to bytes 0 to 15 of rank 1's"});
}

TEST_P(Program, ChangesAColumnThatIsOnItsWay) {
  on(0, [&] {
    engine.put(cells(2), cells(0, 0, 16).shape(4, 4).box({0, 1}, {4, 1}));
    table.span()[faulty ? 9 : 10] = 1;
  });
  expect_report(
      {"the source of rank 0's put", "bytes 4 to 55 of rank 0's part of buffer \"table\""});
}

TEST_P(Program, ClearsWhatItIsAccumulating) {
  on(0, [&] {
    const Request added = engine.accumulate(cells(2), ones, Op::sum);
    if (!faulty) added.wait_source();
    ones[0] = 0;
  });
  expect_report({"the source of rank 0's accumulate"});
}

TEST_P(Program, OnOneNodeTakesASignalForAFreeSource) {
  on(0, [&] {
    const Request sent = engine.put(cells(2), ones, arrived);
    engine.put(cells(1), got, arrived);
    if (!faulty) sent.wait_source();
    ones[0] = 2;
    engine.flush();
  });
  expect_report({"the source of rank 0's put"});
}

TEST_P(Program, ClearsADestinationAfterItsGet) {
  on(0, [&] {
    if (!faulty) std::ranges::fill(got, 0);
    engine.get(got, cells(2));
    if (faulty) std::ranges::fill(got, 0);
  });
  expect_report({"the destination of rank 0's get", "was written before"});
}

TEST_P(Program, PutsThroughAViewOfADroppedBuffer) {
  auto inbox = checked.allocate<int>(8, {.name = "inbox"});
  const auto stale = inbox.on(2).slice(4, 4);
  if (faulty) inbox = {};
  on(0, [&] { engine.put(stale, ones); });
  expect_report({"rank 0's put at lifetimes_test.cpp:",
                 "bytes 16 to 31 of rank 2's part of buffer \"inbox\"", "freed"});
}

TEST_P(Program, KeepsAViewAcrossAReallocation) {
  const std::string made = "the buffer from lifetimes_test.cpp:" + std::to_string(__LINE__ + 1);
  auto field = checked.allocate<int>(4);
  auto kept = field.on(2);
  field = {};
  field = checked.allocate<int>(4);
  if (!faulty) kept = field.on(2);
  on(0, [&] { engine.get(got, kept); });
  expect_report({"rank 0's get", made, "freed"});
}

TEST_P(Program, PutsFromADroppedHeapBuffer) {
  on(0, [&] {
    auto block = checked.heap().allocate<int>(4, {.name = "block"});
    const auto source = block.view();
    if (faulty) block = {};
    engine.put(cells(2), source).wait();
  });
  expect_report({"buffer \"block\"", "freed"});
}

TEST_P(Program, CountsInADroppedBuffer) {
  auto counter = checked.allocate<int>(1, {.name = "counter"});
  const auto first = counter.on(2);
  on(0, [&] { engine.accumulate_value(first, 1, Op::sum); });  // which keeps the block
  if (faulty) counter = {};
  on(0, [&] { engine.fetch_add(first, 1); });
  expect_report({"fetch_add", "buffer \"counter\"", "freed"});
}

TEST_P(Program, SharesAnEngineBetweenThreads) {
  std::atomic<bool> is_caught = false;
  const auto use = [&](auto call) {
    bool has_returned = false;
    attempt([&] { has_returned = (call(), true); });
    if (!has_returned) is_caught = true;
  };
  on(0, [&] {
    const std::jthread helper([&] {
      do {
        dawdle();
        use([&] { (faulty ? engine : other).put_value(cells(0, 0, 1), 1).wait(); });
      } while (faulty && !is_caught);
      other.notify(0, arrived);
    });
    use([&] { engine.wait(arrived, 1); });
  });
  expect_report({"uses an engine while another thread is in rank 0's"});
}

TEST_P(Program, ClosesOverALiveBuffer) {
  WindowArea brief(MPI_COMM_WORLD, {.progress_thread = false, .check = true});
  const std::string made = "lifetimes_test.cpp:" + std::to_string(__LINE__ + 1);
  auto field = brief.allocate<double>(100, {.name = "field"});
  if (!faulty) field = {};
  brief.close();
  expect_report({"buffer \"field\", 800 bytes", made, "still alive at close()"});
}

TEST_P(Program, ClosesOverALiveHeapBuffer) {
  WindowArea brief(MPI_COMM_WORLD, {.progress_thread = false, .heap_bytes = 4096, .check = true});
  auto node = brief.heap().allocate<int>(1, {.name = "node"});
  if (!faulty || rank != 1) node = {};
  brief.close();
  expect_report({"buffer \"node\"", "rank 1's allocation", "still alive at close()"});
}

}  // namespace
}  // namespace transom::test
