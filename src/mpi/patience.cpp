#include "mpi/patience.hpp"

#include "core/text.hpp"
#include "core/trace.hpp"
#include "mpi/failure.hpp"

#include <transom/error.hpp>

namespace transom::detail {

using namespace std::chrono_literals;

std::chrono::nanoseconds Patience::until_notice = 1min;

bool Patience::is_due() {
  require_working_mpi();
  const auto now = Clock::now();
  if (since_ == Clock::time_point()) since_ = now;
  waited_ = now - since_;
  return (!has_warned_ && waited_ >= waiter_.timeout.value_or(until_notice)) ||
         (!has_traced_ && waited_ >= 1s && trace::is_on);
}

void Patience::complain(const std::string& what) {
  has_traced_ = true;
  trace::mark(concat("stuck waiting for ", what));
  const std::chrono::nanoseconds limit = waiter_.timeout.value_or(until_notice);
  if (waited_ < limit) return;
  const std::string text =
      concat("rank ", waiter_.rank, " has waited ", duration_text(limit), " for ", what);
  if (waiter_.timeout) {
    throw Timeout(concat(text, ". TRANSOM_TIMEOUT or WindowAreaOptions::timeout sets that limit"));
  }
  has_warned_ = true;
  warn(concat(text, ". It goes on waiting; TRANSOM_TIMEOUT would set a limit"));
}

}  // namespace transom::detail
