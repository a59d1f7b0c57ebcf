// What MPI_Finalize completes, frees and leaves usable.
#include "support/finalize.hpp"

#include <list>
#include <thread>

namespace transom::test {
namespace {

using namespace std::chrono_literals;

TEST_F(Finalize, IsOutlivedByEverything) {
  EXPECT_ERROR(InvalidState, WindowArea(MPI_COMM_WORLD), "before MPI_Init");
  start();
  WindowArea area(MPI_COMM_WORLD);
  auto buffer = area.allocate<int>(1'000'000);
  const Signal signal = area.signal();
  Engine dma(area);
  std::ranges::fill(buffer.span(), rank + 1);
  dma.fence();
  std::vector<int> got(4);
  const Request unfinished =
      dma.get(view(got).shape(2, 2).transpose(), buffer.on(next()).slice(0, 4));
  dma.put_value(buffer.on(next()).slice(9, 1), 0);
  end();

  EXPECT_EQ(got, std::vector(4, next() + 1));
  EXPECT_TRUE(unfinished.test());
  EXPECT_EQ(area.rank(), rank);
  EXPECT_EQ(buffer.span().back(), rank + 1);
  EXPECT_ERROR(InvalidState, buffer.on(next()), "MPI_Finalize");
  EXPECT_ERROR(InvalidState, dma.notify(0, signal), "MPI_Finalize");
  EXPECT_ERROR(InvalidState, WindowArea(MPI_COMM_WORLD), "after MPI_Finalize");
  area.close();
}

// As Fortran's bindings and profilers call it.
TEST_F(Finalize, WorksByItsProfilingName) {
  start();
  const WindowArea area(MPI_COMM_WORLD, {.route = Route::message});
  PMPI_Finalize();
  EXPECT_EQ(spy::counts().windows_live, 0U);
}

// Attributes are deleted in reverse order, so this one holds a rank up after Transom has finished.
// With many ranks, some have never answered that rank, and so MPI sees no reason for them to stay.
TEST_F(Finalize, WaitsForASlowRankThatHasSentToAll) {
  start();
  const auto dawdle = [](MPI_Comm, int, void*, void*) {
    std::this_thread::sleep_for(400ms);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, dawdle, &key, nullptr);
  if (rank == 0) MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
  const WindowArea area(MPI_COMM_WORLD, {.route = Route::message});
  if (rank == 0) {
    for (int peer = 1; peer < size; ++peer) MPI_Send(nullptr, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  end();
}

TEST_F(Finalize, LeavesEachRankItsOwnMemory) {
  start();
  WindowArea all(MPI_COMM_WORLD, {.heap_bytes = 100'000});
  WindowArea alone(MPI_COMM_SELF, {.heap_bytes = 100'000});
  std::vector<std::pmr::list<int>> lists;
  std::vector<SharedBuffer<int>> buffers;
  std::vector<std::span<int>> spans;
  for (WindowArea* area : {&all, &alone}) {
    lists.emplace_back(100, 7, area->heap().resource());
    spans.push_back(buffers.emplace_back(area->allocate<int>(1'000'000)).span());
    std::ranges::fill(spans.back(), rank);
  }
  end();
  for (const auto& list : lists) EXPECT_EQ(std::ranges::count(list, 7), 100);
  for (const std::span<int> span : spans) {
    for (int& value : span) ++value;
    EXPECT_EQ(std::ranges::count(span, rank + 1), 1'000'000);
  }
}

TEST_F(Finalize, FreesAreasOfASessionAndOfTheWorld) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  start();
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  std::vector<WindowArea> areas;
  for (MPI_Comm one : {MPI_COMM_WORLD, comm, MPI_COMM_WORLD, comm}) {
    WindowArea& area = areas.emplace_back(one);
    const auto inbox = area.allocate<int>(1);
    Engine dma(area);
    dma.put_value(inbox.on(next()), rank + 1);
    dma.fence();
    EXPECT_EQ(inbox.span()[0], (rank + size - 1) % size + 1);
    if (areas.size() == 2) areas.clear();
  }
  PMPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  end();
#else
  GTEST_SKIP() << "needs sessions";
#endif
}

TEST_F(Finalize, FreesAreasOnOverlappingGroups) {
  start();
  std::vector<WindowArea> areas;
  areas.emplace_back(MPI_COMM_WORLD);  // without one, MPICH 4 may hang by itself across nodes
  for (int left_out = 0; left_out < size; ++left_out) {
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank == left_out ? 1 : 0, -rank, &others);
    areas.emplace_back(others);
    MPI_Comm_free(&others);
  }
  if (rank % 2 == 1) areas.clear();
  end();
}

TEST_F(Finalize, ServesRanksThatAreStillAtWork) {
  start();
  WindowArea area(MPI_COMM_WORLD);
  auto buffer = area.allocate<int>(1);
  Engine dma(area);
  if (rank == 0) {
    dawdle();
    dma.put_value(buffer.on(size - 1), 6).wait();
    EXPECT_EQ(dma.fetch_add(buffer.on(size - 1), 1), 6);
  }
  end();
}

}  // namespace
}  // namespace transom::test
