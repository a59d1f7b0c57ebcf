#pragma once

#include "mpi/comm/team.hpp"

#include <atomic>
#include <memory>
#include <thread>

namespace transom::detail {

/// The process's one thread that makes progress for all areas while the application computes. It
/// polls without pause while there is traffic, and otherwise about once a millisecond. It stops
/// with its last owner. Needs `MPI_THREAD_MULTIPLE`.
class ProgressThread {
 public:
  /// Collective, as the ranks of a node share out its idle processors. A rank that does not `want`
  /// the thread gets null.
  [[nodiscard]] static std::shared_ptr<ProgressThread> share(const Team& team, bool want);

  ProgressThread();
  ~ProgressThread();

 private:
  void run() const;

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace transom::detail
