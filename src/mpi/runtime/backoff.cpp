#include "mpi/runtime/backoff.hpp"

#include "mpi/runtime/contention.hpp"
#include "mpi/runtime/progress.hpp"

#include <sys/resource.h>

#include <thread>
#include <utility>

namespace transom::detail {
namespace {

constexpr auto spin_time = std::chrono::microseconds(200);
constexpr auto sleep_time = std::chrono::microseconds(50);

/// A waiting rank may be executing other ranks' requests, and each yield delays those.
constexpr auto between_yields = std::chrono::microseconds(20);

/// Most waits among ranks that share a core end within so many turns, and need not poll MPI. Those
/// that sleep hold out for longer, because Open MPI yields in each poll if it is oversubscribed.
constexpr unsigned hurried_yields = 8;
constexpr unsigned hurried_sleeps = 128;

/// The scheduler ignores some yields, so it takes this many in a row to show that a core is free.
constexpr unsigned yields_until_free = 8;

/// Call it after each yield.
bool is_core_still_shared(bool was_shared) noexcept {
  thread_local unsigned yields = 0;
  thread_local long switches = 0;
  if (was_shared && ++yields % yields_until_free != 0) return true;
  rusage usage{};
  return getrusage(RUSAGE_THREAD, &usage) == 0 &&
         std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

Contention& Contention::of_this_thread() noexcept {
  TRANSOM_STATIC_TLS thread_local Contention contention;
  return contention;
}

bool Backoff::is_core_contested() noexcept { return Contention::of_this_thread().is_shared(); }

bool Backoff::take_turn(Doorbell* bell, bool polls_mpi) noexcept {
  Contention& core = Contention::of_this_thread();
  const bool needs_polls = polls_mpi || bell == nullptr || source_count() != 0;
  const bool spins = needs_polls || !is_oversubscribed_;
  if (spins && turns_ == 1) {
    core.note_spin();
    return false;
  }

  const Clock::time_point now = Clock::now();
  // Too many ranks that spin between their sleeps would take each other for busy programs.
  const bool is_busy = core.is_busy(now) && !(needs_polls && is_oversubscribed_);
  if (spin_until_ == Clock::time_point()) spin_until_ = now + spin_time;
  if (spins && (is_busy || !core.is_shared()) && now < spin_until_) {
    stage_ = Stage::spinning;
    return true;
  }

  if (!is_busy) {
    const bool was_slow = yield(now, spins);
    stage_ = spins || was_slow || turns_ > hurried_yields ? Stage::yielding : Stage::hurried;
  } else if (bell != nullptr && bell != armed_) {
    armed_ = bell;
    ticket_ = bell->arm();
    stage_ = Stage::hurried;  // the caller must look once more before this sleeps
  } else {
    sleep(bell);
    if (!std::exchange(has_slept_, true)) core.note_sleep(spins);
    // Requests tend to come in series, and each would otherwise wait for the end of a sleep.
    if (needs_polls) spin_until_ = Clock::now() + spin_time;
    stage_ = spins || turns_ > hurried_sleeps ? Stage::yielding : Stage::hurried;
  }
  return is_yielding();
}

bool Backoff::yield(Clock::time_point now, bool spins) noexcept {
  Contention& core = Contention::of_this_thread();
  std::this_thread::yield();
  const Clock::time_point after = Clock::now();
  const bool was_slow = core.note_yield(now, after);
  core.set_shared(!spins || was_slow || is_core_still_shared(core.is_shared()));
  spin_until_ = after + (was_slow ? spin_time : between_yields);
  return was_slow;
}

void Backoff::sleep(Doorbell* bell) noexcept {
  armed_ = nullptr;
  bell != nullptr ? bell->sleep(ticket_, sleep_time) : std::this_thread::sleep_for(sleep_time);
}

}  // namespace transom::detail
