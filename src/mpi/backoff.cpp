#include "mpi/backoff.hpp"

#include <chrono>
#include <thread>

namespace transom::detail {
namespace {

/// Whether this thread's last yield ran something else. Spinning then only delays that.
thread_local bool core_is_contested = false;

}  // namespace

void Backoff::yield_if_due() noexcept {
  using namespace std::chrono_literals;
  const unsigned patience = core_is_contested ? turns_between_checks : 16 * turns_between_checks;
  yielding_ = yielding_ || turns_ >= patience;
  if (!yielding_) return;
  const auto before = std::chrono::steady_clock::now();
  std::this_thread::yield();
  core_is_contested = std::chrono::steady_clock::now() - before > 2us;
}

}  // namespace transom::detail
