// Far-side selections, distributed arrays, mailboxes and reductions.

#include "mpi/engine/check/program.hpp"

namespace transom::test {
namespace {

TEST_P(Program, SelectsACellThatAnotherRankWrites) {
  const std::array picks{9, 2, faulty ? 21 : 19, 2};
  on(0, [&] { engine.put(cells(2, 20), ones); });
  on(1, [&] { engine.accumulate(table.on(2).select(picks), ones, Op::sum); });
  expect_report({"accumulate", "bytes 84 to 87 of rank 2's", "put"});
}

TEST_P(Program, FlushesAnotherRank) {
  on(0, [&] {
    engine.put(cells(2), ones);
    engine.flush(faulty ? 1 : 2);
    engine.get(got, cells(2));
  });
  expect_report({"rank 0's get", "rank 0's put"});
}

TEST_P(Program, GetsABoxThatItIsUpdating) {
  const DistributedArray<int> array(checked, {9}, {.name = "array"});
  const std::array picks{0, 4, 8, 4};
  on(0, [&] {
    const Request update = engine.accumulate(array.select(picks), ones, Op::sum);
    if (!faulty) update.wait();
    engine.get(got, array.box({3}, {4}));
  });
  expect_report({"get at patterns_test.cpp", "rank 1's part of buffer \"array\"", "accumulate"});
}

TEST_P(Program, ChangesTheSourceOfASelection) {
  const DistributedArray<int> array(checked, {9});
  const std::array picks{0, 4, 8, 4};
  on(0, [&] {
    const Request put = engine.put(array.select(picks), ones);
    if (!faulty) put.wait_source();
    ones[2] = 5;
  });
  expect_report({"the source of", "put at patterns_test.cpp", "was changed"});
}

TEST_P(Program, ReadsASelectionBeforeItHasCome) {
  const DistributedArray<int> array(checked, {9});
  const std::array picks{0, 4, 8, 4};
  const Request get = engine.get(got, array.select(picks));
  if (!faulty) get.wait();
  expect_wrong_value(got[0] != 0);
}

TEST_P(Program, GetsASelectionIntoASelection) {
  const DistributedArray<int> array(checked, {100'000});
  std::ranges::fill(array.span(), 5);
  fence();
  const auto all = counting(array.size(), 0);
  std::vector<int> values(all.size());
  on(0, [&] {
    if (faulty) engine.put(array.box({0}, {4}), ones);
    engine.get(view(values).select(all), array.select(all)).wait();
    EXPECT_EQ(values, std::vector(all.size(), 5));
  });
  expect_report({"rank 0's get", "rank 0's put"});
}

TEST_P(Program, UsesABoxOfAFreedArray) {
  DistributedArray<int> array(checked, {9}, {.name = "array"});
  const auto box = array.box({0}, {4});
  if (faulty) array = {};
  on(0, [&] { engine.put(box, ones); });
  expect_report({"\"array\"", "has freed"});
}

TEST_P(Program, ReducesWhatHasNotCome) {
  const Request get = engine.get(got, cells(next));
  if (!faulty) get.wait();
  attempt([&] { engine.all_reduce(got, Op::sum); });
  expect_report({"all_reduce at patterns_test.cpp", "get"});
}

TEST_P(Program, KeepsAMailboxsItemsAfterItsHandler) {
  Mailbox<int> mail(engine);
  mail.push(next, ones);
  std::span<const int> kept;
  mail.exchange([&](int /*from*/, std::span<const int> items) {
    got.assign(items.begin(), items.end());
    kept = faulty ? items : got;
  });
  expect_wrong_value(kept[0] != 1);
}

}  // namespace
}  // namespace transom::test
