#include "mpi/transport/factory.hpp"
#include "support/world.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <string>

namespace transom::test {
namespace {

class Areas : public WithArea {
 protected:
  static std::size_t windows() { return spy::counts().windows_live; }

  /// Frees what earlier tests have let go of, so that windows can be counted.
  static std::size_t windows_at_rest() {
    WindowArea(MPI_COMM_WORLD).close();
    return windows();
  }

  /// Of whole pages; none where they are not mapped.
  static std::size_t resident_bytes(void* first, std::size_t bytes) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    std::vector<unsigned char> pages(bytes / page);
    if (mincore(first, bytes, pages.data()) != 0) return 0;
    return page * static_cast<std::size_t>(
                      std::ranges::count_if(pages, [](auto one) { return one % 2 != 0; }));
  }

  static void expect_ring_works(WindowArea& ring) {
    auto inbox = ring.allocate<int>(1);
    Engine engine(ring);
    engine.put_value(inbox.on((ring.rank() + 1) % ring.size()), ring.rank() + 1);
    engine.fence();
    EXPECT_EQ(inbox.span()[0], (ring.rank() + ring.size() - 1) % ring.size() + 1);
  }
};

TEST_F(Areas, KeepStatistics) {
  WindowArea fresh(MPI_COMM_WORLD);
  EXPECT_EQ(fresh.statistics().bytes_in_use, 0U);
  EXPECT_LE(fresh.statistics().bytes_reserved, 4U << 20U);
  const auto kept = fresh.allocate<int>(10 + me);
  static_cast<void>(fresh.allocate<double>(100));
  EXPECT_EQ(fresh.statistics().bytes_in_use, 40 + 4 * me);
  EXPECT_EQ(fresh.statistics().peak_bytes, 840 + 4 * me);
  fresh.close();
  EXPECT_EQ(fresh.statistics().windows, 0U);
}

TEST_F(Areas, TakeTheRouteFromOptionsBeforeTheEnvironment) {
  SKIP_UNLESS(one_node && size > 1);
  const ScopedVariable setting("TRANSOM_ROUTE", " RMA ");
  const WindowArea by_setting(MPI_COMM_WORLD);
  EXPECT_EQ(by_setting.route(next), Route::rma);
  EXPECT_EQ(by_setting.route(rank), Route::shared);
  EXPECT_EQ(WindowArea(MPI_COMM_WORLD, {.route = Route::shared}).route(next), Route::shared);
  EXPECT_EQ(to_string(Route::rma), "rma");
}

TEST_F(Areas, RefuseARouteThatWasNotBuiltAndListThoseThatWere) {
  const std::vector<Route> built = detail::built_routes();
  SKIP_UNLESS(built.size() < detail::route_count);
  for (const Route route : {Route::gasnet, Route::nccl}) {
    if (std::ranges::count(built, route) != 0) continue;
    const std::string name(to_string(route));
    const ScopedVariable setting("TRANSOM_ROUTE", name.c_str());
    EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD), "the " + name + " route",
                 "has only: shared, rma, message");
    EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD, {route}), "Build Transom with");
  }
}

TEST_F(Areas, RefuseBadSettingsOnEveryRank) {
  {
    const ScopedVariable setting("TRANSOM_ROUTE", rank == last ? "pigeon" : "auto");
    EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD), "pigeon",
                 "auto, shared, rma, message");
  }
  EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_NULL), "MPI_COMM_NULL");
  EXPECT_ERROR(InvalidArgument, area.route(size), "names rank " + std::to_string(size));
  if (!one_node) {
    EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD, {Route::shared}), "several nodes");
  }
  if (size > 1) {
    const ScopedVariable setting("TRANSOM_ROUTE", rank == 0 ? "rma" : "auto");
    EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD), "rank 0 asks for the route rma",
                 "auto");
  }
}

TEST_F(Areas, RefuseACheckedModeOnSomeRanksOnly) {
  SKIP_UNLESS(size > 1);
  EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD, {.check = rank == last}),
               "rank " + std::to_string(last) + " asks for the checked mode", "rank 0 does not");
}

// Open MPI 4.1 refuses MPI_Win_create on one rank.
TEST_F(Areas, WorkOnOneRank) {
  WindowArea alone(MPI_COMM_SELF);
  expect_ring_works(alone);
  alone.close();
}

// With other kinds of window, siblings collide on a file name in Open MPI 4.1.
TEST_F(Areas, WorkOnSiblingCommunicatorsThatAreGone) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  std::vector<WindowArea> areas;
  while (areas.size() < 3) areas.emplace_back(half);
  MPI_Comm_free(&half);
  for (WindowArea& sibling : areas) {
    expect_ring_works(sibling);
    sibling.close();
  }
}

TEST_F(Areas, WorkWhenRanksAlternateBetweenNodes) {
  MPI_Comm dealt = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank % 2 * size + rank, &dealt);
  WindowArea mixed(dealt);
  MPI_Comm_free(&dealt);
  auto table = mixed.allocate<int>(ranks);
  auto total = mixed.allocate<int>(1);
  const Signal arrived = mixed.signal();
  Engine engine(mixed);
  const std::array one{1};
  for (int other = 0; other < size; ++other) {
    engine.accumulate(total.on(other), one, Op::sum);
    engine.put_value(table.on(other).slice(static_cast<std::size_t>(mixed.rank()), 1), mixed.rank(),
                     arrived);
  }
  engine.wait(arrived, ranks);
  EXPECT_EQ(contents(table), counting(ranks, 0));
  EXPECT_EQ(total.span()[0], size);
  mixed.close();
}

TEST_F(Areas, LeaveTheApplicationsMessagesAlone) {
  int got = -1;
  MPI_Request anything = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &anything);
  expect_ring_works(area);
  MPI_Send(&rank, 1, MPI_INT, next, 5, MPI_COMM_WORLD);
  EXPECT_EQ(dma.wait(anything).MPI_TAG, 5);
  EXPECT_EQ(got, previous);
}

TEST_F(Areas, LendTheirWindowsToPlainMpi) {
  // Where `auto` takes messages, it keeps making windows if MPI could make the first.
  const bool has_windows = [] {
    WindowArea fresh(MPI_COMM_WORLD);
    const auto& pool = detail::Access::inside(fresh)->context("a test").pool;
    const bool has_one = pool.window(0)->handle() != MPI_WIN_NULL;
    fresh.close();
    return has_one;
  }();
  const auto padding = area.allocate<char>(100);
  auto buffer = area.allocate<int>(2 + me * 100'000);
  if (by_gasnet || (may_need_serving && !one_node && !has_windows)) {
    EXPECT_ERROR(InvalidState, buffer.window(), by_gasnet ? "gasnet route" : "message route");
    return;
  }
  MPI_Put(&rank, 1, MPI_INT, next, buffer.displacement(next) + 4, 1, MPI_INT, buffer.window());
  MPI_Win_flush(next, buffer.window());
  dma.fence();
  EXPECT_EQ(buffer.span()[1], previous);
  EXPECT_ERROR(InvalidArgument, buffer.displacement(-1), "rank -1");
}

TEST_F(Areas, MapTheBuffersOfTheirNode) {
  SKIP_UNLESS(maps_neighbours);
  auto buffer = area.allocate<int>(1 + me);
  buffer.span().back() = 100 + rank;
  dma.fence();
  int mapped = 0;
  for (int other = 0; other < size; ++other) {
    try {
      EXPECT_EQ(buffer.span(other).back(), 100 + other);
      ++mapped;
    } catch (const InvalidArgument& error) {
      EXPECT_NE(std::string(error.what()).find("not on the node"), std::string::npos);
    }
  }
  EXPECT_EQ(mapped, count_on_node());
}

TEST_F(Areas, LiveAsLongAsTheirObjects) {
  std::optional<WindowArea> gone(MPI_COMM_WORLD);
  auto inbox = gone->allocate<int>(1);
  const Signal arrived = gone->signals(3)[2];
  Engine engine(*gone);
  gone.reset();
  static_cast<void>(windows_at_rest());
  engine.put_value(inbox.on(next), rank + 1, arrived);
  engine.wait(arrived, 1);
  EXPECT_EQ(inbox.span()[0], previous + 1);
}

TEST_F(Areas, AreFreedByTheNextOneOnceAllHaveLetGo) {
  const std::size_t before = windows_at_rest();
  SharedBuffer<int> held;
  {
    WindowArea first(MPI_COMM_WORLD);
    const WindowArea second(MPI_COMM_WORLD);
    held = first.allocate<int>(1);
    if (rank != last) held = {};
  }
  const std::size_t two_areas = windows() - before;
  EXPECT_GT(two_areas, 0U);
  EXPECT_EQ(windows_at_rest() - before, two_areas / 2);
  held = {};
  EXPECT_EQ(windows_at_rest(), before);
}

TEST_F(Areas, CloseAtOnceAndThenThrow) {
  const std::size_t before = windows_at_rest();
  WindowArea closing(MPI_COMM_WORLD);
  auto buffer = closing.allocate<int>(4);
  const Signal signal = closing.signal();
  Engine engine(closing);
  std::ranges::fill(buffer.span(), rank + 1);
  engine.fence();
  const auto stale = buffer.on(next);
  std::vector<int> got(4);
  const Request unfinished = engine.get(view(got).shape(2, 2).transpose(), stale);

  closing.close();
  closing.close();
  EXPECT_EQ(windows(), before);
  EXPECT_TRUE(unfinished.test());
  EXPECT_EQ(got, std::vector<int>(4, next + 1));
  EXPECT_ERROR(InvalidState, closing.allocate<int>(1), "allocate", "close()");
  EXPECT_EQ(contents(buffer), std::vector<int>(4, rank + 1));
  EXPECT_EQ(buffer.span(rank).data(), buffer.data());
  if (size > 1) {
    EXPECT_ERROR(InvalidState, buffer.on(next), "close()");
    EXPECT_ERROR(InvalidState, buffer.span(next), "close()");
  }
  EXPECT_ERROR(InvalidState, buffer.window(), "close()");
  EXPECT_ERROR(InvalidState, engine.put(stale, got), "put", "close()");
  EXPECT_ERROR(InvalidState, engine.put(stale, got, signal), "put", "close()");
  EXPECT_ERROR(InvalidState, engine.wait(signal, 0), "close()");
  EXPECT_ERROR(InvalidState, engine.fence(), "close()");
  EXPECT_ERROR(InvalidState, Engine(closing), "close()");
}

TEST_F(Areas, GiveTheirMemoryBackOnceAllHaveLetGo) {
  SKIP_UNLESS(!by_gasnet);
  constexpr std::size_t bytes = 8U << 20U;
  std::optional<WindowArea> doomed(std::in_place, MPI_COMM_WORLD,
                                   WindowAreaOptions{.heap_bytes = bytes});
  auto buffer = doomed->allocate<char>(bytes);
  std::fill_n(buffer.data(), bytes, char{1});
  const std::array<void*, 2> places{buffer.data(), doomed->heap().resource()->allocate(1)};
  doomed->heap().resource()->deallocate(places[1], 1);
  const auto resident = [&] {
    return resident_bytes(places[0], bytes) + resident_bytes(places[1], bytes);
  };
  Engine(*doomed).fence();

  if (rank != last) buffer = {};
  doomed.reset();
  dma.fence();
  EXPECT_EQ(resident(), 2 * bytes);
  if (rank == last) {
    EXPECT_TRUE(is_filled_with(buffer, char{1}));
  }
  barrier_in_plain_mpi();
  buffer = {};
  for (int i = 0; i < (one_node ? 1 : 5); ++i) barrier_in_plain_mpi();  // which carry the news
  dawdle();
  for (int call = 0; !one_node && call < 2; ++call) dma.progress();
  EXPECT_EQ(resident(), 0U);
}

TEST_F(Areas, KeepNothingButTheirLiveBuffersWhenClosed) {
  SKIP_UNLESS(!by_gasnet);
  constexpr std::size_t bytes = 512U << 10U;
  WindowArea closing(MPI_COMM_WORLD);
  auto dropped = closing.allocate<char>(bytes);
  auto kept = closing.allocate<char>(bytes);
  void* const gone = dropped.data();
  char* const there = kept.data();
  std::ranges::fill(kept.span(), 3);
  dropped = {};
  closing.close();
  EXPECT_EQ(resident_bytes(gone, bytes), 0U);
  EXPECT_EQ(kept.data(), there);
  EXPECT_EQ(std::count(there, there + bytes, 3), bytes);
  kept = {};
  EXPECT_EQ(resident_bytes(there, bytes), 0U);
}

TEST_F(Areas, StopBeforeMpiRunsOutOfWindows) {
  SKIP_UNLESS(size == 1);
  std::vector<WindowArea> areas;
  const auto build_many = [&] {
    while (areas.size() < 3000) areas.emplace_back(MPI_COMM_WORLD).trim();
  };
  EXPECT_ERROR(OutOfMemory, build_many(), "MPI windows", "Close the areas");
  areas.clear();
  WindowArea after(MPI_COMM_WORLD);
  expect_ring_works(after);
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_F(Areas, KnowTheRanksOfTheirNode) {
  const std::span<const int> near = area.node_ranks();
  EXPECT_EQ(std::ssize(near), count_on_node());
  EXPECT_EQ(near.front() == rank, is_first_on_node());
  EXPECT_TRUE(std::ranges::is_sorted(near) && std::ranges::binary_search(near, rank));
}

TEST_F(Areas, AndTheirObjectsMayBeMoved) {
  auto buffer = area.allocate<int>(1);
  auto moved_buffer = std::move(buffer);
  Engine moved_engine = std::move(dma);
  moved_engine.put_value(moved_buffer.on(next), 5);
  moved_engine.fence();
  EXPECT_EQ(moved_buffer.span()[0], 5);
  EXPECT_TRUE(buffer.span().empty());
  EXPECT_ERROR(InvalidState, buffer.on(0), "buffer holds nothing");
  EXPECT_ERROR(InvalidState, dma.put_value(moved_buffer.on(rank), 1), "engine holds nothing");
  EXPECT_ERROR(InvalidState, moved_engine.notify(0, Signal()), "signal holds nothing");
}
// NOLINTEND(bugprone-use-after-move)

TEST_F(Areas, MayCloseUnderALocalEngine) {
  WindowArea doomed(MPI_COMM_WORLD);
  auto buffer = doomed.allocate<int>(1'000'000);
  std::vector<int> values(buffer.size(), 1);
  LocalEngine local;
  local.copy(values, buffer);
  EXPECT_EQ(values.back(), 0);
  doomed.close();
}

TEST_F(Areas, PlaceTheirWindowsAsAsked) {
  const unsigned node = NumaArea().nodes().at(0);
  WindowArea placed(MPI_COMM_WORLD,
                    {.placement = Placement::interleave({node}), .pages = Pages::transparent_huge});
  auto buffer = placed.allocate<int>(1'000'000);  // in a second window
  int mode = -1;
  EXPECT_EQ(syscall(SYS_get_mempolicy, &mode, nullptr, 0, buffer.data(), MPOL_F_ADDR), 0);
  EXPECT_EQ(mode, MPOL_INTERLEAVE);
  placed.close();
  EXPECT_ERROR(
      InvalidArgument,
      WindowArea(MPI_COMM_WORLD, {.placement = Placement::bind({rank == last ? 9999 : node})}),
      "9999");
  EXPECT_ERROR(InvalidArgument, WindowArea(MPI_COMM_WORLD, {.pages = Pages::explicit_huge}),
               "explicit huge pages");
}

}  // namespace
}  // namespace transom::test
