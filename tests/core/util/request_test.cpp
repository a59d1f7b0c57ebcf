#include "core/util/completion_source.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace transom::detail {
namespace {

/// Its requests are complete once they have been waited for.
class Counting final : public CompletionSource {
 public:
  static std::shared_ptr<Counting> make() {
    auto source = std::make_shared<Counting>();
    publish(source);
    return source;
  }

  bool test(int /*rank*/, SequenceNumber sequence) override { return sequence <= completed; }
  void wait(int /*rank*/, SequenceNumber sequence) override { completed = sequence; }
  void wait_source(int /*rank*/, SequenceNumber /*sequence*/) override {}

  SequenceNumber completed = 0;
};

TEST(Requests, OfASourceThatIsGoneNeverReachItsSuccessor) {
  auto source = Counting::make();
  const Request stale = source->request(0, 5);
  EXPECT_FALSE(stale.test());
  source.reset();

  source = Counting::make();
  EXPECT_TRUE(stale.test());
  stale.wait();
  EXPECT_EQ(source->completed, 0U);
  source->request(0, 3).wait();
  EXPECT_EQ(source->completed, 3U);
}

TEST(Requests, FindTheirOwnSourceWhileOtherThreadsReuseTheSlots) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      Request stale;
      for (SequenceNumber sequence = 1; sequence <= 2000; ++sequence) {
        const auto source = Counting::make();
        ASSERT_TRUE(stale.test());
        stale = source->request(0, sequence);
        ASSERT_FALSE(stale.test());
        stale.wait();
        ASSERT_EQ(source->completed, sequence);
        stale = source->request(0, sequence + 1);
      }
    });
  }
}

}  // namespace
}  // namespace transom::detail
