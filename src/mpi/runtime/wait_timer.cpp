#include "mpi/runtime/wait_timer.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/runtime/failure.hpp"

#include <transom/error.hpp>

namespace transom::detail {

using namespace std::chrono_literals;

std::chrono::nanoseconds Patience::until_notice = 1min;

/// Before there is an area the ranks cannot tell each other, so each waits longer than the last.
std::chrono::nanoseconds Patience::limit() const noexcept {
  if (waiter_.timeout) return *waiter_.timeout;
  if (waiter_.announcer == nullptr) return until_notice * (1 + waiter_.rank);
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      until_notice * (1 + waiter_.announcer->lateness() / 10));
}

bool Patience::is_due() {
  require_working_mpi();
  const auto now = Clock::now();
  if (since_ == Clock::time_point()) since_ = now;
  waited_ = now - since_;
  return (!has_warned_ && waited_ >= limit()) || (!has_traced_ && waited_ >= 1s && trace::is_on);
}

void Patience::complain(const std::string& what) {
  has_traced_ = true;
  trace::mark(concat("stuck waiting for ", what));
  if (waited_ < limit()) return;
  Announcer* const announcer = waiter_.timeout ? nullptr : waiter_.announcer;
  const std::string text =
      concat("rank ", waiter_.rank, " has waited ",
             duration_text(announcer != nullptr ? until_notice : limit()), " for ", what);
  if (waiter_.timeout) {
    throw Timeout(concat(text, ". TRANSOM_TIMEOUT or WindowAreaOptions::timeout sets that limit"));
  }
  has_warned_ = true;
  if (announcer != nullptr && !announcer->may_speak(until_notice)) return;
  warn(concat(text, ". It goes on waiting; TRANSOM_TIMEOUT would set a limit"));
}

}  // namespace transom::detail
