#include "mpi/runtime/wait_timer.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/runtime/failure.hpp"

#include <transom/error.hpp>

namespace transom::detail {

using namespace std::chrono_literals;

std::chrono::nanoseconds WaitTimer::until_notice = 1min;

/// Before there is an area the ranks cannot tell each other, so each waits longer than the last.
std::chrono::nanoseconds WaitTimer::limit() const noexcept {
  if (wait_policy_.timeout) return *wait_policy_.timeout;
  if (wait_policy_.arbiter == nullptr) return until_notice * (1 + wait_policy_.rank);
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      until_notice * (1 + wait_policy_.arbiter->lateness() / 10));
}

bool WaitTimer::is_due() {
  require_working_mpi();
  const auto now = Clock::now();
  if (since_ == Clock::time_point()) since_ = now;
  waited_ = now - since_;
  return (!has_warned_ && waited_ >= limit()) || (!has_traced_ && waited_ >= 1s && trace::is_on);
}

void WaitTimer::report(const std::string& what) {
  has_traced_ = true;
  trace::mark(concat("stuck waiting for ", what));
  if (waited_ < limit()) return;
  NoticeArbiter* const arbiter = wait_policy_.timeout ? nullptr : wait_policy_.arbiter;
  const std::string text =
      concat("rank ", wait_policy_.rank, " has waited ",
             duration_text(arbiter != nullptr ? until_notice : limit()), " for ", what);
  if (wait_policy_.timeout) {
    throw Timeout(concat(text, ". TRANSOM_TIMEOUT or WindowAreaOptions::timeout sets that limit"));
  }
  has_warned_ = true;
  if (arbiter != nullptr && !arbiter->may_warn(until_notice)) return;
  warn(concat(text, ". It goes on waiting; TRANSOM_TIMEOUT would set a limit"));
}

}  // namespace transom::detail
