#include "core/util/arithmetic.hpp"
#include "support/random_views.hpp"
#include "support/world.hpp"

#include <complex>
#include <cstdint>

namespace transom::test {
namespace {

using detail::mib;

class Allocation : public WithArea {
 protected:
  Allocation() { area.trim(); }

  /// Those that hold no buffers. An earlier test may have exposed an array.
  [[nodiscard]] std::size_t lasting_windows() const {
    const bool has_exposed =
        detail::Access::inside(area)->context("a test").dynamic_window.has_value();
    return 1U + (revokes ? 1U : 0U) + (has_exposed ? 1U : 0U);
  }

  /// Every rank marks both ends of its neighbour's part, and finds its own marked.
  void expect_reachable(SharedBuffer<char>& buffer) {
    const auto there = buffer.on(next);
    if (!there.empty()) {
      dma.put_value(there.slice(0, 1), static_cast<char>(rank + 1));
      dma.put_value(there.slice(there.size() - 1, 1), static_cast<char>(rank + 1));
    }
    dma.fence();
    if (buffer.size() == 0) return;
    EXPECT_EQ(buffer.span().front(), previous + 1);
    EXPECT_EQ(buffer.span().back(), previous + 1);
  }
};

TEST_F(Allocation, IsZeroedAlsoWhenReused) {
  const auto anchor = area.allocate<char>(1);
  const int* first = nullptr;
  for (int round = 0; round < 3; ++round) {
    auto buffer = area.allocate<int>(1000);
    EXPECT_TRUE(is_zeroed(buffer));
    std::ranges::fill(buffer.span(), -1);
    if (round == 0) first = buffer.data();
    EXPECT_EQ(buffer.data(), first);
  }
}

TEST_F(Allocation, IsReadyForPutsOnReturn) {
  for (int round = 1; round <= 50; ++round) {
    auto buffer = area.allocate<int>(20'000);
    dma.put_value(buffer.on(next).slice(19'999, 1), round);
    dma.fence();
    EXPECT_EQ(buffer.span().back(), round);
  }
}

// MPI aligns a window's base to 8 bytes, or to 1.
TEST_F(Allocation, IsAligned) {
  struct alignas(256) Wide {
    char byte;
  };
  const auto odd = area.allocate<char>(3, {.alignment = 1});
  const auto wide = area.allocate<Wide>(1);
  EXPECT_EQ(detail::address_of(odd.data()) % 64, 0U);
  EXPECT_EQ(detail::address_of(wide.data()) % 256, 0U);
  for (const std::size_t alignment : {std::size_t{128}, std::size_t{4096}, 2 * mib}) {
    auto buffer = area.allocate<char>(100, {.alignment = rank == last ? alignment : 64});
    EXPECT_EQ(detail::address_of(buffer.data()) % alignment, 0U);
    expect_reachable(buffer);
  }
}

// With sizes like these given to MPI, MPICH 4.0 sends a put to the wrong address.
TEST_F(Allocation, MayDifferByRank) {
  for (const std::size_t step : {std::size_t{13}, std::size_t{4099}, 3 * mib + 5}) {
    auto buffer = area.allocate<char>(me * step);
    EXPECT_EQ(buffer.size(), me * step);
    EXPECT_TRUE(is_zeroed(buffer));
    for (int other = 0; other < size; ++other) {
      EXPECT_EQ(buffer.on(other).size(), static_cast<std::size_t>(other) * step);
    }
    dma.fence();
    expect_reachable(buffer);
  }
}

TEST_F(Allocation, MayBeEmptyEverywhere) {
  auto nothing = area.allocate<double>(0);
  const std::vector<double> none;
  EXPECT_TRUE(nothing.span().empty());
  EXPECT_TRUE(dma.put(nothing.on(next), none).test());
}

TEST_F(Allocation, OnOneRankCostsTheOthersLittle) {
  const auto table = area.allocate<char>(rank == 0 ? 40 * mib : 0);
  const auto flag = area.signal();
  EXPECT_LE(area.statistics().bytes_reserved, (rank == 0 ? 45 : 5) * mib);
}

TEST_F(Allocation, KeepsNoTableForEqualSizes) {
  const auto uneven = area.allocate<char>(me * mib);
  const auto even = area.allocate<char>(5000);
  const detail::BufferBase* owner = detail::Access::inside(even.on(0)).buffer;
  EXPECT_TRUE(static_cast<const detail::Allocation*>(owner)->parts.empty());
}

// MPICH crashes before it has 3,000 windows.
TEST_F(Allocation, PutsManyBuffersInFewWindows) {
  const std::size_t before = spy::counts().windows_live - area.statistics().windows;
  std::vector<SharedBuffer<char>> live(one_node ? 20'000 : 3'100);
  for (auto& buffer : live) buffer = area.allocate<char>(4096);
  EXPECT_LE(area.statistics().windows, 32U);
  EXPECT_EQ(area.statistics().windows, spy::counts().windows_live - before);
  expect_reachable(live.back());
  live.clear();
  area.trim();
  EXPECT_EQ(area.statistics().windows, lasting_windows());
}

TEST_F(Allocation, CountsPaddingWhenItGrows) {
  std::vector<SharedBuffer<int>> live(24);
  for (auto& buffer : live) buffer = area.allocate<int>(2, {.alignment = 2 * mib});
  EXPECT_LE(area.statistics().windows, one_node ? 12U : 23U);
}

TEST_F(Allocation, DoesNotGrowUnderChurn) {
  static_cast<void>(area.allocate<char>(4096));
  const std::size_t made = spy::counts().windows_made;
  for (int round = 0; round < 2000; ++round) static_cast<void>(area.allocate<char>(4096));
  EXPECT_EQ(spy::counts().windows_made, made);
}

TEST_F(Allocation, GivesUpWindowsThatItHasOutgrown) {
  for (std::size_t bytes = 8 * mib; bytes <= 11 * mib; bytes += mib) {
    const auto buffer = area.allocate<char>(bytes);
    EXPECT_LE(area.statistics().bytes_reserved, bytes + mib);
  }
}

TEST_F(Allocation, ReusesABlockOnlyOnceAllHaveDroppedIt) {
  const auto anchor = area.allocate<char>(1);
  auto buffer = area.allocate<int>(1);
  const int* const address = buffer.data();
  buffer.span()[0] = 7 + rank;
  dma.fence();
  if (rank != 0) buffer = {};

  const auto other = area.allocate<int>(1);
  EXPECT_NE(other.data(), address);
  if (rank == 0) {
    std::array<int, 1> got{};
    dma.get(got, buffer.on(last)).wait();
    EXPECT_EQ(got[0], 7 + last);
  }
  buffer = {};
  const auto reused = area.allocate<int>(1);
  EXPECT_EQ(reused.data(), address);
}

TEST_F(Allocation, SurvivesRanksDroppingInDifferentOrders) {
  Random alike(seed());
  Random own(seed() + 1 + static_cast<unsigned>(rank));
  std::vector<std::pair<SharedBuffer<char>, char>> live;
  const auto drop_one = [&] {
    std::swap(live[below(own, live.size())], live.back());
    const auto& [buffer, mark] = live.back();
    EXPECT_TRUE(is_filled_with(buffer, mark));
    live.pop_back();
  };
  for (int step = 0; step < 600; ++step) {
    const std::size_t bytes = below(alike, 20) == 0 ? below(own, 200'000) : below(alike, 3000);
    auto& [buffer, mark] = live.emplace_back(area.allocate<char>(bytes), step % 100 + 1);
    EXPECT_TRUE(is_zeroed(buffer));
    std::fill_n(buffer.data(), buffer.size(), mark);
    while (!live.empty() && below(own, 5) < 2) drop_one();
  }
  while (!live.empty()) drop_one();
  area.trim();
  EXPECT_EQ(area.statistics().windows, lasting_windows());
}

TEST_F(Allocation, OnOneNodeCallsNoMpiCollective) {
  SKIP_UNLESS(one_node);
  const auto anchor = area.allocate<char>(1);
  const spy::Counts before = spy::counts();
  auto even = area.allocate<double>(100);
  const auto uneven = area.allocate<double>(me);
  if (rank == 0) even = {};
  const Signal signal = area.signal();
  dma.notify(next, signal);
  dma.wait(signal, 1);
  dma.fence();
  EXPECT_EQ(spy::counts().collectives, before.collectives);
  EXPECT_TRUE(!all_shared || spy::counts().messages == before.messages);
}

TEST_F(Allocation, RefusesWhatOneRankCannotHave) {
  const auto only_last = [&](std::size_t bad, std::size_t good) {
    return rank == last ? bad : good;
  };
  const std::string culprit = "on rank " + std::to_string(last);
  EXPECT_ERROR(InvalidArgument, area.allocate<double>(only_last(SIZE_MAX / 4, 1), {.name = "big"}),
               culprit, "overflows", "\"big\"");
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(only_last(SIZE_MAX, 1)), "-1 elements");
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(1, {.alignment = only_last(96, 64)}), culprit,
               "alignment of 96");
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(only_last(mib * mib * 8, 1)), "8 TiB on host");
  EXPECT_ERROR(OutOfMemory, area.allocate<char>(PTRDIFF_MAX), "cannot allocate");
  auto buffer = area.allocate<char>(10);
  expect_reachable(buffer);
}

TEST_F(Allocation, RefusesRanksThatDisagree) {
  SKIP_UNLESS(size > 1);
  EXPECT_ERROR(InvalidArgument,
               rank == 0 ? area.allocate<int>(2).size() : area.allocate<double>(1).size(),
               "rank 0 allocates elements of 4 bytes", "of 8");
  EXPECT_ERROR(InvalidArgument, area.signals(me + 1), "as few as 1 signals");
  EXPECT_ERROR(PeerError, rank == 0 ? area.trim() : dma.fence(), "rank 0 called trim while rank ",
               " called fence");
  auto buffer = area.allocate<char>(10);
  expect_reachable(buffer);
}

struct Position {
  float x, y;
};

struct Span {
  int first, last;
};

TEST_F(Allocation, NamesBothTypesWhereRanksDisagree) {
  SKIP_UNLESS(size > 1);
  const auto allocate = [&]<class Most, class Last>(Most, Last) {
    return rank != last ? area.allocate<Most>(2).size() : area.allocate<Last>(2).size();
  };
  EXPECT_ERROR(InvalidArgument, allocate(0, 0.0F), "(int32_t), but rank " + std::to_string(last),
               "(float)");
  EXPECT_ERROR(InvalidArgument, allocate(0, 0U), "(int32_t)", "(uint32_t)");
  EXPECT_ERROR(InvalidArgument, allocate(Position{}, Span{}), "(Position)", "(Span)");
  EXPECT_ERROR(InvalidArgument, allocate(std::complex<float>(), 0.0), "(std::complex<float>)",
               "(double)");
  EXPECT_ERROR(InvalidArgument, allocate(std::array<int, 3>(), std::array<float, 3>()),
               "(std::array<int32_t, 3>)", "(std::array<float, 3>)");
  std::vector<int> ints(2);
  std::vector<float> floats(2);
  EXPECT_ERROR(InvalidArgument,
               rank != last ? area.expose(ints).size() : area.expose(floats).size(), "exposes",
               "(int32_t)", "(float)");
  auto buffer = area.allocate<char>(10);
  expect_reachable(buffer);
}

TEST_F(Allocation, TakesIntegersOfOneSignAndWidthAsOneType) {
  const auto pass_on = [&]<class T>(T value) {
    auto buffer = area.allocate<std::array<T, 1>>(1);
    const std::array<std::array<T, 1>, 1> own{{{value}}};
    dma.put(buffer.on(next), own);
    dma.fence();
    EXPECT_EQ(buffer.span()[0][0], previous);
    EXPECT_EQ(area.allocate<T>(3).size(), 3U);
  };
  rank == 0 ? pass_on(static_cast<long>(rank)) : pass_on(static_cast<long long>(rank));
}

TEST_F(Allocation, ReportsAFailureOfMpi) {
  SKIP_UNLESS(!by_gasnet);
  spy::fail_next_window();
  EXPECT_ERROR(MpiError, area.allocate<char>(10), "MPI_Win_allocate_shared failed");
  auto buffer = area.allocate<char>(10);
  expect_reachable(buffer);
}

}  // namespace
}  // namespace transom::test
