// Preloaded, this makes an MPI whose neighbourhood collective never returns.
// With TEST_NO_WINDOW, neither does MPI_Win_allocate.
// With TEST_SIGNAL, each rank gets that signal once it is stuck.
// With TEST_PREEMPTED, every rank but the first seems to keep losing its core.

#include "support/environment.hpp"

#include <mpi.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

namespace {

bool seems_preempted = false;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Init_thread(int* count, char*** arguments, int wanted, int* provided) {
  const int code = PMPI_Init_thread(count, arguments, wanted, provided);
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  seems_preempted = rank != 0 && transom::test::is_set("TEST_PREEMPTED");
  return code;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getrusage(int who, rusage* usage) noexcept {
  static long calls = 0;
  const auto code = static_cast<int>(syscall(SYS_getrusage, who, usage));
  if (!seems_preempted || who != RUSAGE_SELF) return code;
  usage->ru_nivcsw += ++calls;
  return code;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto code = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (seems_preempted && clock == CLOCK_PROCESS_CPUTIME_ID) *time = {};
  return code;
}

// NOLINTNEXTLINE(readability-identifier-naming,readability-named-parameter)
extern "C" int MPI_Ineighbor_alltoallv(const void*, const int*, const int*, MPI_Datatype, void*,
                                       const int*, const int*, MPI_Datatype, MPI_Comm,
                                       MPI_Request*) {
  kill(getpid(), static_cast<int>(transom::test::number_in("TEST_SIGNAL", 0)));
  for (;;) pause();
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                                MPI_Win* win) {
  while (transom::test::is_set("TEST_NO_WINDOW")) pause();
  return PMPI_Win_allocate(size, unit, info, comm, base, win);
}
