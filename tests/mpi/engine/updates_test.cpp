#include "support/world.hpp"

#include <complex>
#include <functional>

namespace transom::test {
namespace {

/// Streams of `accumulate_value`, which an engine logs and sorts.
class Updates : public WithArea {
 protected:
  static constexpr std::size_t count = 60;

  /// Adds 1 to each word on a rank, and returns the last request.
  static Request add_ones(Engine& engine, const SharedBuffer<int>& words, int to) {
    Request request;
    for (std::size_t i = 0; i < words.size(); ++i) {
      request = engine.accumulate_value(words.on(to).slice(i, 1), 1, Op::sum);
    }
    return request;
  }

  template <class T>
  void expect_sums(T value, std::size_t updates) {
    auto sums = area.allocate<T>(7);
    for (std::size_t i = 0; i < updates * 7 * ranks; ++i) {
      dma.accumulate_value(sums.on(static_cast<int>(i % ranks)).slice(i / ranks % 7, 1), value,
                           Op::sum);
    }
    dma.fence();
    T expected{};
    for (std::size_t i = 0; i < updates * ranks; ++i) expected += value;
    EXPECT_EQ(contents(sums), std::vector(7, expected));
  }
};

TEST_F(Updates, OfEveryTypeReachTheirRanks) {
  expect_sums(3, 4);
  expect_sums(0.5F, 4);
  expect_sums(std::complex(1.0F, -2.0F), 4);
  expect_sums(std::complex(1.0, -2.0), 4);
  expect_sums(0.25, 700);
}

TEST_F(Updates, KeepTheirBuffersAndOperationsApart) {
  auto one = area.allocate<int>(1);
  auto other = area.allocate<int>(2);
  for (int i = 0; i < 10; ++i) dma.accumulate_value(one.on(next), 1, Op::sum);
  for (int i = 0; i < 10; ++i) dma.accumulate_value(other.on(next).slice(0, 1), 2, Op::sum);
  for (int i = 0; i < 10; ++i) dma.accumulate_value(other.on(next).slice(1, 1), i, Op::max);
  EXPECT_ERROR(InvalidArgument, dma.accumulate_value(other.on(next), 1, Op::max), "of 1", "of 2");
  dma.fence();
  EXPECT_EQ(contents(one), std::vector{10});
  EXPECT_EQ(contents(other), (std::vector{20, 9}));
}

TEST_F(Updates, AreCompletedByWhateverCompletesARequest) {
  auto words = area.allocate<int>(count);
  const Signal arrived = area.signal();
  const std::array<int, 0> nothing{};
  std::uint64_t signals = 0;
  const std::vector<std::function<void(Engine&, const Request&)>> ways{
      [](Engine& engine, const Request&) { engine.flush(); },
      [&](Engine& engine, const Request&) { engine.flush(next); },
      [](Engine&, const Request& request) { request.wait(); },
      [](Engine&, const Request& request) {
        while (!request.test()) std::this_thread::yield();
      },
      [&](Engine& engine, const Request&) {
        engine.put(words.on(next).slice(0, 0), nothing, arrived);
        dma.wait(arrived, ++signals);
      },
      [&](Engine&, const Request&) { dma.fence(); },
      [&](Engine& engine, const Request&) { Engine(std::move(engine)).flush(); },
      [&](Engine& engine, const Request& request) {
        engine = Engine(area);
        request.wait();
      }};
  int rounds = 0;
  for (const auto& complete : ways) {
    Engine engine(area);
    complete(engine, add_ones(engine, words, next));
    barrier();
    EXPECT_TRUE(is_filled_with(words, ++rounds)) << "way " << rounds;
    dma.fence();
  }
}

TEST_F(Updates, AreCompletedByClosingTheirArea) {
  WindowArea own(MPI_COMM_WORLD);
  auto words = own.allocate<int>(count);
  Engine engine(own);
  const Request request = add_ones(engine, words, next);
  own.close();
  EXPECT_TRUE(is_filled_with(words, 1));
  EXPECT_TRUE(request.test());
  EXPECT_ERROR(InvalidState, add_ones(engine, words, rank), "close()");
}

TEST_F(Updates, DoNotKeepAFreedBufferThroughTrim) {
  SKIP_UNLESS(all_shared);
  area.trim();
  const std::size_t before = area.statistics().bytes_in_use;
  add_ones(dma, area.allocate<int>(count), next);
  area.trim();
  EXPECT_EQ(area.statistics().bytes_in_use, before);
}

TEST_F(Updates, DoNotTouchAnExposedArrayOnceItIsFreed) {
  std::vector<int> own(count);
  auto exposed = area.expose(own);
  add_ones(dma, exposed, rank).wait();
  add_ones(dma, exposed, rank);
  exposed = {};
  const std::vector<int> when_freed = own;
  try {
    dma.fence();
  } catch (const Error& error) {  // with MPI's atomics, they came too late
    EXPECT_NE(std::string(error.what()).find("it has freed"), std::string::npos);
  }
  EXPECT_EQ(own, when_freed);
}

TEST_F(Updates, OfAnotherThreadAreCompletedByAFence) {
  auto words = area.allocate<int>(count);
  std::atomic<int> done = 0;
  std::thread worker([&] {
    Engine engine(area);
    for (; done < 100; ++done) add_ones(engine, words, next);
  });
  while (sum_over_ranks(done < 100 ? 1 : 0) != 0) dma.fence();
  worker.join();
  dma.fence();
  EXPECT_TRUE(is_filled_with(words, 100));
}

}  // namespace
}  // namespace transom::test
