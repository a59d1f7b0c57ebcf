#include "mpi/runtime/backoff.hpp"

#include <sys/resource.h>

#include <thread>
#include <utility>

namespace transom::detail {
namespace {

constexpr auto spin_time = std::chrono::microseconds(200);

/// A waiting rank may be executing other ranks' requests, and each yield delays those.
constexpr auto between_yields = std::chrono::microseconds(20);

/// The scheduler ignores some yields, so it takes this many in a row to show that a core is free.
constexpr int yields_until_free = 8;

thread_local int yields_to_go = 0;  // until the core counts as free
thread_local long switches = 0;

void yield_and_observe() {
  std::this_thread::yield();
  rusage usage{};
  if (getrusage(RUSAGE_THREAD, &usage) != 0) return;
  if (std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw) {
    yields_to_go = yields_until_free;
  } else if (yields_to_go > 0) {
    --yields_to_go;
  }
}

}  // namespace

bool Backoff::is_core_contested() noexcept { return yields_to_go > 0; }

void Backoff::yield_if_due() noexcept {
  if (!is_core_contested()) {
    const auto now = std::chrono::steady_clock::now();
    if (deadline_ == decltype(deadline_)()) deadline_ = now + spin_time;
    yielding_ = false;
    if (now < deadline_) return;
    deadline_ = now + between_yields;
  }
  yielding_ = true;
  yield_and_observe();
}

}  // namespace transom::detail
