// Fences after puts in one direction, whose target comes to send its arrival as their ack.
#include "support/world.hpp"

#include <random>

namespace transom::test {
namespace {

class OneWayFences : public WithArea {
 protected:
  void SetUp() override { SKIP_UNLESS(!one_node && !by_gasnet); }

  /// Has `origin` put a new value into a word of `target`, and fences.
  void step(int origin, int target) {
    ++value;
    if (rank == origin) dma.put_value(words.on(target).slice(value % 2, 1), value);
    dma.fence();
    if (rank == target) expect_value();
  }

  void expect_value() const { EXPECT_EQ(words.span()[value % 2], value); }

  /// After these, the first rank expects a put in its next fence.
  void accustom_to_puts() {
    for (int i = 0; i < 4; ++i) step(last, 0);
  }

  /// What this rank sends in ten calls of `work`, after four that it does not count.
  template <class Work>
  std::size_t messages_in_ten(Work work) {
    for (int i = 0; i < 4; ++i) work();
    const std::size_t before = spy::counts().messages;
    barrier_in_plain_mpi();
    for (int i = 0; i < 10; ++i) work();
    const std::size_t after = spy::counts().messages;
    barrier_in_plain_mpi();
    return after - before;
  }

  SharedBuffer<std::size_t> words = area.allocate<std::size_t>(2);
  std::size_t value = 0;
};

TEST_F(OneWayFences, TakeOneMessageEachWayOnTwoNodes) {
  SKIP_UNLESS(size == 2 && (area.route(next) != Route::rma || !threads_may_take_turns_in_mpi()));
  // The target must be in the fence first, or it would ack from the barrier before.
  const auto late_step = [&](int origin) {
    if (rank == origin) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    step(origin, 1 - origin);
  };
  const auto expect_saving = [&](std::size_t rounds, auto work) {
    const std::size_t messages = messages_in_ten(work);
    EXPECT_GE(messages, 10 * rounds);
    EXPECT_LT(messages, 10 * rounds + 10);
  };
  expect_saving(1, [&] { late_step(1); });
  expect_saving(2, [&] { late_step(1), dma.fence(); });
  expect_saving(2, [&] { late_step(0), static_cast<void>(dma.all_reduce(1, Op::sum)); });
  expect_saving(2, [&] { late_step(0), late_step(1); });
}

TEST_F(OneWayFences, EndWhateverComesInPlaceOfThePuts) {
  auto large = area.allocate<char>(200'000);
  const std::vector<char> bytes(large.size(), 'x');
  const auto instead = [&](auto work) {
    accustom_to_puts();
    if (rank == last) work();
    dma.fence();
  };
  instead([] {});
  instead([&] { dma.put_value(large.on(0).slice(0, 1), 'y').wait(); });
  EXPECT_EQ(large.span()[0], rank == 0 ? 'y' : 0);
  instead([&] { dma.put(large.on(0), bytes); });
  EXPECT_EQ(is_filled_with(large, 'x'), rank == 0);
  std::array<char, 1> got{};
  instead([&] { dma.get(got, large.on(0).slice(7, 1)); });
  EXPECT_EQ(got[0], rank == last ? 'x' : 0);

  accustom_to_puts();
  EXPECT_ERROR(PeerError, rank == last ? area.trim() : dma.fence(), "called trim");
}

TEST_F(OneWayFences, MayChangeDirectionAtAnyTime) {
  std::minstd_rand same_on_all_ranks;
  for (int streak = 0; streak < 20; ++streak) {
    const std::array kinds{same_on_all_ranks() % 4, same_on_all_ranks() % 4};
    for (std::size_t left = same_on_all_ranks() % 10; left > 0; --left) {
      switch (kinds.at(left % 2)) {
        case 0: step(last, 0); break;
        case 1: step(0, last); break;
        case 2: step(rank, next), expect_value(); break;
        default: dma.fence();
      }
    }
  }
}

}  // namespace
}  // namespace transom::test
