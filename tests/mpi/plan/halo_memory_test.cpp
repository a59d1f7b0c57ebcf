#include "core/memory/pages.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/shared_file.hpp"
#include "support/allocations.hpp"
#include "support/file_size_limit.hpp"
#include "support/world.hpp"

#include <sys/stat.h>

#include <filesystem>

namespace transom::test {
namespace {

class HaloMemory : public WithArea {
 protected:
  /// What the system has given to the halo links of this node's ranks. Collective.
  std::size_t mailbox_bytes() {
    barrier();
    std::size_t bytes = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      const std::string target = std::filesystem::read_symlink(entry, gone);
      struct stat status {};
      if (target.find("transom-messages") != std::string::npos &&
          stat(entry.path().c_str(), &status) == 0) {
        bytes += static_cast<std::size_t>(status.st_blocks) * 512;
      }
    }
    barrier();
    return bytes;
  }

  /// Two messages of `bytes` from each rank, give or take a page for each neighbour.
  void expect_mailboxes_for(std::size_t bytes, std::size_t taken, std::size_t halos = 1) const {
    EXPECT_GE(taken, halos * ranks * 2 * bytes);
    EXPECT_LE(taken, halos * ranks * 2 * (bytes + detail::page_size()));
  }

  /// Each rank has `rows` cells, which are the ghosts of the ranks on either side.
  [[nodiscard]] Grid<2> ring(std::size_t rows) const {
    return {.ranks = {size, 1}, .interior = {1, rows}, .width = {1, 0}, .periodic = {true, false}};
  }

  /// A field of `ring(rows)`, before or after an exchange.
  [[nodiscard]] std::vector<int> field(std::size_t rows, std::size_t levels, bool exchanged) const {
    std::vector<int> values;
    for (const int from : {exchanged ? previous : -1, rank, exchanged ? next : -1}) {
      const auto part = counting(rows * levels, from * 1'000'000 + static_cast<int>(levels));
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

  void expect_exchange(Halo& halo, std::size_t rows, std::size_t levels) const {
    std::vector<int> u = field(rows, levels, false);
    halo.exchange(view(u).shape(3 * rows, levels));
    EXPECT_EQ(u, field(rows, levels, true));
  }

  /// The links have a page of their own from an area's first halo on.
  const Halo first{dma, ring(1)};
  const std::size_t at_first = mailbox_bytes();
};

TEST_F(HaloMemory, IsThatOfTheFieldsExchanged) {
  SKIP_UNLESS(all_shared && size > 1);
  const Grid<3> grid{{size, 1, 1}, {32, 32, 32}, {1, 1, 1}, {true, false, false}};
  const std::size_t in_windows = area.statistics().bytes_in_use;
  std::vector<Halo> halos;
  halos.reserve(3);
  while (halos.size() < 3) halos.emplace_back(dma, grid);
  EXPECT_EQ(mailbox_bytes(), at_first);

  std::vector<double> u(grid.cells(), rank);
  for (Halo& halo : halos) halo.exchange(u);
  EXPECT_EQ(u[34 + 1], previous);
  expect_mailboxes_for(sizeof(double) * 2 * 32 * 32, mailbox_bytes() - at_first, halos.size());
  EXPECT_LE(area.statistics().bytes_in_use - in_windows, halos.size() * 1024);
  halos.clear();
  EXPECT_EQ(mailbox_bytes(), at_first);
}

TEST_F(HaloMemory, GrowsForAWiderExchangeAndGivesTheOldBuffersBack) {
  constexpr std::size_t rows = 2000;
  Halo halo(dma, ring(rows));
  std::size_t widest = 0;
  for (const std::size_t levels : {3U, 40U, 3U, 41U, 70U, 1U, 70U}) {
    expect_exchange(halo, rows, levels);
    widest = std::max(widest, levels * sizeof(int));
    EXPECT_EQ(halo.cell_bytes(), std::max<std::size_t>(widest, 64));
    if (all_shared && size > 1) expect_mailboxes_for(2 * rows * widest, mailbox_bytes() - at_first);
  }
}

TEST_F(HaloMemory, GrowsWhileRanksDrift) {
  Halo halo(dma, ring(300));
  for (std::size_t step = 0; step < 60; ++step) {
    if (step % 20 == me) dawdle();
    expect_exchange(halo, 300, step % 3 == 2 ? 1 : step);
  }
}

TEST_F(HaloMemory, GrowsWithoutRanksThatHaveNoNeighbours) {
  SKIP_UNLESS(size >= 3);
  const std::vector<int> owned{rank};
  const std::vector<int> ghosts = rank == 0 ? std::vector{1} : std::vector<int>();
  Halo halo(dma, Mesh{owned, ghosts});
  if (rank >= 2) barrier();
  for (const std::size_t levels : {1U, 5000U}) {
    std::vector<int> u((1 + ghosts.size()) * levels, rank);
    halo.exchange(view(u).shape(1 + ghosts.size(), levels));
    EXPECT_EQ(u.back(), std::max(rank, 1));
  }
  if (rank < 2) barrier();
}

TEST_F(HaloMemory, LetsAWideExchangeTakeThePathOfAnyOther) {
  constexpr std::size_t rows = 3;
  constexpr std::size_t levels = 400;
  Halo halo(dma, ring(rows));
  expect_exchange(halo, rows, 1);
  expect_exchange(halo, rows, levels);
  std::vector<int> narrow = field(rows, 1, false);
  std::vector<int> wide = field(rows, levels, false);
  barrier();
  const spy::Counts before = spy::counts();
  const std::size_t allocations = allocations_in(5, [&] {
    halo.exchange(view(wide).shape(3 * rows, levels));
    halo.exchange(narrow);
  });
  EXPECT_EQ(allocations, 0U);
  const spy::Counts after = spy::counts();
  barrier();

  const auto by_mpi = [&](int peer) { return is_direct(peer) ? 0U : 1U; };
  EXPECT_EQ(after.messages - before.messages,
            10 * (by_mpi(next) + (size > 2 ? by_mpi(previous) : 0)));
  EXPECT_EQ(after.collectives, before.collectives);
  EXPECT_EQ(wide, field(rows, levels, true));
  EXPECT_EQ(narrow, field(rows, 1, true));
}

TEST_F(HaloMemory, GrowsOnANodeInAThreadThatMayNotEnterMpi) {
  SKIP_UNLESS(all_shared);
  Halo halo(dma, ring(100));
  std::thread([&] {
    for (const std::size_t levels : {1U, 500U}) expect_exchange(halo, 100, levels);
  }).join();
}

TEST_F(HaloMemory, CanBeReservedAhead) {
  constexpr std::size_t rows = 2000;
  Halo halo(dma, ring(rows), {.cell_bytes = rank == last ? 32U : 16U});
  EXPECT_EQ(halo.cell_bytes(), 32U);
  if (all_shared && size > 1) expect_mailboxes_for(2 * rows * 32, mailbox_bytes() - at_first);
  std::vector<int> u = field(rows, 8, false);
  const std::size_t allocations = heap_count();
  halo.start(view(u).shape(3 * rows, 8));
  EXPECT_EQ(heap_count(), allocations);
  halo.finish();
  EXPECT_EQ(u, field(rows, 8, true));

  halo = Halo(dma, ring(rows), {.cell_bytes = 16});
  expect_exchange(halo, rows, 20);
  if (all_shared && size > 1) expect_mailboxes_for(2 * rows * 80, mailbox_bytes() - at_first);
}

TEST_F(HaloMemory, IsReservedForReductionsToo) {
  constexpr int cells = 3000;
  const IndexRange ghosts{cells * next, rank == 0 ? cells : 0};
  Halo halo(dma, Mesh{IndexRange{cells * rank, cells}, ghosts}, {.cell_bytes = sizeof(int)});
  std::vector<int> u(cells + ghosts.count, 1);
  const std::size_t mailboxes = mailbox_bytes();
  const std::size_t allocations = heap_count();
  halo.start_reduce(Op::sum, u);
  EXPECT_EQ(heap_count(), allocations);
  halo.finish();
  EXPECT_EQ(mailbox_bytes(), mailboxes);
  EXPECT_EQ(u.front(), rank == 1 % size ? 2 : 1);
}

TEST_F(HaloMemory, LastsUntilTheSlowerNeighbourHasReadIt) {
  SKIP_UNLESS(all_shared && size > 1);
  std::optional<Halo> halo(std::in_place, dma, ring(2000));
  expect_exchange(*halo, 2000, 1);
  std::vector<int> u = field(2000, 5, false);
  halo->start(view(u).shape(6000, 5));
  if (rank == 0) barrier();
  halo->finish();
  halo.reset();
  if (rank != 0) barrier();
  EXPECT_EQ(u, field(2000, 5, true));
  EXPECT_EQ(mailbox_bytes(), at_first);
}

TEST_F(HaloMemory, IsGivenBackAfterAFailureAndByClose) {
  SKIP_UNLESS(all_shared && size == 2);
  Halo failing(dma, ring(2000));
  expect_exchange(failing, 2000, 2);
  EXPECT_ERROR(InvalidArgument, expect_exchange(failing, 2000, rank == 0 ? 2 : 9), "9 levels");
  EXPECT_EQ(mailbox_bytes(), at_first);

  WindowArea own(MPI_COMM_WORLD);
  Halo halo(Engine(own), ring(2000));
  const std::size_t unused = mailbox_bytes();
  expect_exchange(halo, 2000, 9);
  EXPECT_GT(mailbox_bytes(), unused);
  own.close();
  EXPECT_EQ(mailbox_bytes(), unused);
}

TEST_F(HaloMemory, KeepsWithinTheLimitOnTheSizeOfAFile) {
  SKIP_UNLESS(all_shared && size == 2);
  WindowArea own(MPI_COMM_WORLD);
  const auto keeps_a_window = own.allocate<int>(1);
  const ScopedFileSizeLimit limit(1U << 20U);
  for (int step = 0; step < 20; ++step) {
    Halo halo(Engine(own), ring(2000));
    expect_exchange(halo, 2000, 2);
  }
  Halo halo(Engine(own), ring(2000));
  EXPECT_ERROR(OutOfMemory, expect_exchange(halo, 2000, 50), "messages between the ranks",
               "ulimit -f");
}

TEST_F(HaloMemory, IsThatOfMessagesWhereRanksCannotShareAFile) {
  SKIP_UNLESS(all_shared && size == 2);
  WindowArea own(MPI_COMM_WORLD);
  const auto keeps_a_window = own.allocate<int>(1);
  ::testing::internal::CaptureStderr();
  Halo halo = [&] {
    const ScopedFileSizeLimit limit(rank == last ? 2048 : 1U << 20U);
    return Halo(Engine(own), ring(3));
  }();
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(said.find("cannot share a file") != std::string::npos, rank == 0);
  const std::size_t messages = spy::counts().messages;
  expect_exchange(halo, 3, 1);
  EXPECT_EQ(spy::counts().messages, messages + 1);
}

TEST_F(HaloMemory, IsSharedThroughEitherKindOfFile) {
  using detail::SharedFile;
  const detail::Team& team = detail::Access::inside(area)->context("a test").team;
  for (const auto kind : {SharedFile::Kind::anonymous, SharedFile::Kind::named}) {
    const auto file = SharedFile::open(team, kind);
    ASSERT_TRUE(file);
    const SharedFile::Extent own = file->allocate(1);
    *file->map(own) = static_cast<std::byte>(team.node_rank() + 1);
    const auto extents = detail::gather_on_node(team, own);
    for (std::size_t i = 0; i < extents.size(); ++i) {
      EXPECT_EQ(*file->map(extents[i]), static_cast<std::byte>(i + 1));
    }
    barrier();
  }
}

}  // namespace
}  // namespace transom::test
