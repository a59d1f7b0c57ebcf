#include "mpi/runtime/wait.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/runtime/handles.hpp"

#include <transom/error.hpp>

namespace transom::detail {

using namespace std::chrono_literals;

std::chrono::nanoseconds WaitTimer::until_notice = 1min;
std::atomic<int (*)()> interrupt_check = nullptr;

/// Without an arbiter the ranks cannot agree on who warns, so each waits longer than the last.
std::chrono::nanoseconds WaitTimer::limit() const noexcept {
  if (policy_.timeout) return *policy_.timeout;
  if (policy_.arbiter == nullptr) return until_notice * (1 + policy_.rank);
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      until_notice * (1 + policy_.arbiter->lateness() / 10));
}

bool WaitTimer::is_due() {
  require_working_mpi();
  const auto now = Clock::now();
  if (since_ == Clock::time_point()) since_ = now;
  waited_ = now - since_;
  if (const auto ask = interrupt_check.load(); ask != nullptr && waited_ - asked_ >= 50ms) {
    asked_ = waited_;
    is_interrupted_ = ask() != 0;
  }
  return is_interrupted_ || (!has_warned_ && waited_ >= limit()) ||
         (!has_traced_ && waited_ >= 1s && trace::is_on);
}

void WaitTimer::report(const std::string& what) {
  if (is_interrupted_)
    throw Timeout(concat("rank ", policy_.rank, " was interrupted while it waited for ", what));
  has_traced_ = true;
  trace::mark(concat("stuck waiting for ", what));
  if (waited_ < limit()) return;
  NoticeArbiter* const arbiter = policy_.timeout ? nullptr : policy_.arbiter;
  const std::string text =
      concat("rank ", policy_.rank, " has waited ",
             duration_text(arbiter != nullptr ? until_notice : limit()), " for ", what);
  if (policy_.timeout) {
    throw Timeout(concat(text, ". TRANSOM_TIMEOUT or WindowAreaOptions::timeout sets that limit"));
  }
  has_warned_ = true;
  if (arbiter != nullptr && !arbiter->may_warn(until_notice)) return;
  warn(concat(text, ". It goes on waiting; TRANSOM_TIMEOUT would set a limit"));
}

void complete(MPI_Request& request, const WaitPolicy& policy, const char* what) noexcept {
  or_end_job(uncancellable, [&] {
    poll_until(
        policy, [&] { return is_complete(request); }, what);
  });
}

}  // namespace transom::detail
