#include "mpi/window/open_mpi_4.hpp"

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/progress.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <random>
#include <thread>

namespace transom::detail::open_mpi_4 {

WinCreateLock::WinCreateLock(const Team& team) {
  if (!is_in_use()) return;
  const bool leads = team.node_rank() == 0 && team.node_ranks().size() > 1;
  std::minstd_rand jitter(static_cast<unsigned>(getpid()));
  for (int attempt = 0; attempt < 2000; ++attempt) {
    if (!allreduce_max(team, AnyRank(leads && !try_lock(), team.rank()))) return;
    lock_ = {};
    progress_all();
    if (leads) std::this_thread::sleep_for(std::chrono::microseconds(500 + jitter() % 4000));
  }
}

/// Returns false only if another process holds the lock, and so true if locking is not possible.
bool WinCreateLock::try_lock() noexcept {
  lock_ = Descriptor(open("/dev/shm", O_RDONLY | O_CLOEXEC));
  return !lock_ || flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace transom::detail::open_mpi_4
