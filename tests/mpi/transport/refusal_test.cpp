// Requests that lie outside their window, which only their target can tell.
#include "support/world.hpp"

namespace transom::test {
namespace {

class RefusedRequests : public WithArea {
 protected:
  void SetUp() override { SKIP_UNLESS(area.route(next) == Route::message && one_node); }

  /// A view of the next rank's part that may reach beyond it.
  template <class T>
  [[nodiscard]] View<T> unchecked(const SharedBuffer<T>& buffer, std::size_t start,
                                  std::size_t count) const {
    return detail::flat_view<T>(detail::Access::inside(buffer.on(next).slice(start, 0)), count);
  }
};

TEST_F(RefusedRequests, MoveNothing) {
  std::vector<char> memory(300'000);
  const auto exposed = area.expose(std::span(memory).first(100'000));
  std::vector<char> local(100'001, 'x');
  const View<char> short_run = unchecked(exposed, 99'999, 2);
  const View<char> long_run = unchecked(exposed, 0, 100'001);
  EXPECT_ERROR(Error, dma.put(short_run, view(local).slice(0, 2)).wait(),
               "refused a request for 2 bytes");
  EXPECT_ERROR(Error, dma.put(long_run, local).wait(), "100001 bytes");
  EXPECT_ERROR(Error, dma.get(view(local).slice(0, 2), short_run).wait(), "not in window");
  EXPECT_ERROR(Error, dma.get(local, long_run).wait(), "not in window");
  dma.put_value(exposed.on(next).slice(5, 1), 'y');
  dma.fence();
  EXPECT_EQ(std::ranges::count(memory, 0), 299'999);
  EXPECT_EQ(std::ranges::count(local, 'x'), 100'001);
}

TEST_F(RefusedRequests, LeaveTheOtherResultsOfTheirBatchInPlace) {
  auto memory = counting(100, 0);
  const auto exposed = area.expose(std::span(memory).first(50));
  const std::array picks{13, 12};
  std::vector<int> got(14, -1);
  const auto two_at = [&](std::size_t start) { return unchecked(exposed, start, 2); };
  dma.get(view(got).slice(0, 4).step(2), two_at(49));
  dma.get(view(got).slice(4, 2), two_at(10));
  dma.get(view(got).slice(6, 2), two_at(50));
  dma.get(view(got).slice(8, 4).step(2), two_at(20));
  dma.get(view(got).select(picks), two_at(30));
  EXPECT_ERROR(Error, dma.flush(), "refused a request for 8 bytes");
  dma.fence();
  EXPECT_EQ(got, (std::vector{-1, -1, -1, -1, 10, 11, -1, -1, 20, -1, 21, -1, 31, 30}));
}

TEST_F(RefusedRequests, FailTheirOwnEngineOrAFence) {
  std::vector<char> memory(300'000);
  const auto exposed = area.expose(std::span(memory).first(100'000));
  const View<char> outside = unchecked(exposed, 100'000, 1);
  Engine culprit(area);
  culprit.put_value(outside, 'x');
  culprit.progress();
  dma.put_value(exposed.on(next).slice(5, 1), 'y').wait();
  dma.flush();
  EXPECT_ERROR(Error, culprit.flush(), "refused a request for 1 bytes");
  culprit.flush();
  Engine(area).put_value(outside, 'x');
  EXPECT_ERROR(Error, dma.fence(), "refused a request for 1 bytes");

  // The fence is complete on all ranks before it throws on one.
  if (rank == 0) {
    culprit.put_value(outside, 'x');
    EXPECT_ERROR(Error, culprit.fence(), "refused");
  } else {
    culprit.fence();
  }
  dma.fence();
  EXPECT_EQ(std::ranges::count(memory, 0), 299'999);
}

TEST_F(RefusedRequests, InAStreamOfSignalledPutsFailTheirOwnEngine) {
  std::vector<char> memory(300'000);
  const auto exposed = area.expose(std::span(memory).first(100'000));
  const Signal arrived = area.signal();
  Engine culprit(area);
  dma.put_value(unchecked(exposed, 0, 1), 'y', arrived);
  for (const std::size_t start : {1U, 100'000U, 2U}) {
    culprit.put_value(unchecked(exposed, start, 1), 'y', arrived);
  }
  dma.put_value(unchecked(exposed, 3, 1), 'y', arrived);
  dma.flush();
  EXPECT_ERROR(Error, culprit.flush(), "refused a request for 1 bytes");
  dma.fence();
  EXPECT_EQ(std::ranges::count(memory, 'y'), 4);
}

TEST_F(RefusedRequests, InAScatterLeaveItsOtherPuts) {
  std::vector<std::uint64_t> memory(300);
  const auto exposed = area.expose(std::span(memory).first(100));
  const View<std::uint64_t> beyond = unchecked(exposed, 0, 300);
  for (const std::size_t final_slot : {150U, 80U}) {  // which the target locates first
    for (const std::size_t slot : {200U, 50U, 99U, 7U, 100U, 60U, 0U, 299U, 3U}) {
      dma.put_value(beyond.slice(slot, 1), slot + final_slot);
    }
    dma.put_value(beyond.slice(final_slot, 1), 2 * final_slot);
    EXPECT_ERROR(Error, dma.flush(), "refused a request for 8 bytes");
    dma.fence();
    std::vector<std::uint64_t> expected(memory.size());
    for (const std::size_t slot : {50U, 99U, 7U, 60U, 0U, 3U}) expected[slot] = slot + final_slot;
    if (final_slot < 100) expected[final_slot] = 2 * final_slot;
    EXPECT_EQ(memory, expected);
    dma.fence();
  }
}

}  // namespace
}  // namespace transom::test
