#include "support/heap_count.hpp"
#include "support/matchers.hpp"
#include "support/random_views.hpp"

#include <transom/core.hpp>

#include <algorithm>
#include <numeric>
#include <thread>

namespace transom::test {
namespace {

std::vector<int> numbered(std::size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(LocalEngines, CopyRandomLayoutsAsPlainLoopsDo) {
  LocalEngine engine({.workers = 3});
  Random random(5);
  const auto from = numbered(600'000);
  for (int round = 0; round < 40; ++round) {
    const Triple extents{1 + below(random, 9), 1 + below(random, 250), 1 + below(random, 250)};
    const RandomBox read(random, extents, from.size());
    const RandomBox written(random, extents, from.size());
    if (!read.fits() || !written.fits()) continue;
    std::vector<int> to(from.size());
    std::vector<int> expected = to;
    copy_plainly(expected, written.positions(), from, read.positions());
    const Request request = engine.copy(written.of(view(to)), read.of(view(from)));
    if (round % 3 == 0) request.wait();
    if (round % 3 == 1) engine.flush();
    while (!request.test()) std::this_thread::yield();
    ASSERT_TRUE(to == expected) << round;
  }
}

TEST(LocalEngines, DoSmallAndOverlappingCopiesAtOnce) {
  LocalEngine engine;
  auto values = numbered(500'000);
  engine.copy(view(values).slice(1, 499'999), view(values).slice(0, 499'999));
  EXPECT_EQ(values.back(), 499'998);
  const std::array indices{3, 2};
  std::array<int, 2> picked{};
  engine.copy(picked, view(values).select(indices));
  EXPECT_EQ(picked, (std::array{2, 1}));
}

TEST(LocalEngines, CompleteManyRequestsBeforeTheyGo) {
  constexpr std::size_t count = 17'000;
  const auto from = numbered(count, 1);
  std::vector<int> to(count * 1100);  // more requests than may wait
  Request last;
  {
    LocalEngine engine({.workers = 1});
    for (std::size_t at = 0; at < to.size(); at += count)
      last = engine.copy(view(to).slice(at, count), from);
    std::thread([&] { last.wait_source(); }).join();
    engine = LocalEngine();
  }
  EXPECT_TRUE(last.test());
  for (std::size_t at = count - 1; at < to.size(); at += count) ASSERT_EQ(to[at], count);
}

TEST(LocalEngines, ScatterWideElementsAtOnceSoThatNoneIsTorn) {
  using Wide = std::array<int, 16>;
  std::vector<Wide> from(200'000);
  for (int number = 0; Wide & element : from) element.fill(++number);
  const std::vector<int> all_to_one(from.size(), 0);
  std::vector<Wide> to(1);
  LocalEngine engine({.workers = 3});
  ASSERT_TRUE(engine.copy(view(to).select(all_to_one), from).test());
  EXPECT_EQ(to[0], from.at(static_cast<std::size_t>(to[0][0] - 1)));
}

TEST(LocalEngines, DoNothingOfACopyThatTheHeapCannotHold) {
  const auto from = numbered(1'000'000, 1);
  const std::vector<int> untouched(from.size());
  auto to = untouched;
  LocalEngine engine({.workers = 7});
  std::size_t calls = 0;
  for (;; ++calls) {
    try {
      const HeapLimit limit(calls);
      engine.copy(to, from);
      break;
    } catch (const std::bad_alloc&) {
      engine.flush();
      ASSERT_TRUE(to == untouched) << calls;
    }
  }
  engine.flush();
  EXPECT_TRUE(to == from);
  EXPECT_GT(calls, 1U);
}

TEST(LocalEngines, RefuseUnknownKernelsBeforeAWorkerNeedsThem) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";  // a new process, as each chooses once
  const ScopedVariable setting("TRANSOM_KERNELS", "mmx");
  const auto build = [] { return LocalEngine(); };
  EXPECT_EXIT(std::_Exit(throws<InvalidArgument>(build, {"TRANSOM_KERNELS", "mmx"}) ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

TEST(LocalEngines, NameWhatTheyRefuse) {
  LocalEngine engine;
  std::vector<int> values(4);
  EXPECT_ERROR(InvalidArgument, engine.copy(values, view(values).slice(0, 3)), "3 elements");
  EXPECT_ERROR(InvalidArgument, engine.copy(values, device_view(values.data(), 4)),
               "device memory");
  EXPECT_ERROR(InvalidArgument, LocalEngine({.workers = 0}), "not 0");
}

}  // namespace
}  // namespace transom::test
