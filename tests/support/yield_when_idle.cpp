// What Open MPI's mpi_yield_when_idle does, for MPICH on UCX. It spins in blocking calls, so with
// more ranks than cores each step of a collective would take a whole time slice.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

namespace {

bool is_oversubscribed() {
  if (std::getenv("TEST_YIELD") != nullptr) return true;  // NOLINT(concurrency-mt-unsafe)
  const char* const ranks = std::getenv("PMI_SIZE");      // NOLINT(concurrency-mt-unsafe)
  return ranks != nullptr && std::strtol(ranks, nullptr, 10) > sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

extern "C" unsigned ucp_worker_progress(void* worker) {
  static const auto progress =
      reinterpret_cast<decltype(&ucp_worker_progress)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  static const bool yields = is_oversubscribed();
  thread_local unsigned idle_polls = 0;

  const unsigned events = progress(worker);
  idle_polls = events == 0 ? idle_polls + 1 : 0;
  if (yields && idle_polls % 32 == 31) sched_yield();
  return events;
}
