#include "tool/job/watchdog.hpp"

#include "core/text.hpp"
#include "tool/report/text.hpp"

#include <cstdlib>

namespace transom::tool {

Watchdog::Watchdog(std::chrono::nanoseconds limit, Report report)
    : limit_(limit), report_(std::move(report)) {
  if (report_) thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
  if (!thread_.joinable()) return;
  {
    const auto lock = hold();
    is_stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void Watchdog::begin(std::string work) {
  const auto lock = hold();
  work_ = std::move(work);
  contender_.clear();
  deadline_ = Clock::now() + limit_;
}

void Watchdog::blame(std::string_view contender) {
  const auto lock = hold();
  contender_ = contender;
  deadline_ = Clock::now() + limit_;
}

void Watchdog::watch() {
  auto lock = hold();
  while (Clock::now() < deadline_) {
    if (stopped_.wait_until(lock, Clock::time_point(deadline_), [this] { return is_stopping_; }))
      return;
  }
  const std::string seconds = report::figure(std::chrono::duration<double>(limit_).count());
  const std::string who = contender_.empty() ? "" : detail::concat(", in a turn of ", contender_);
  try {
    report_(detail::concat(work_, " was stuck for ", seconds, " s", who), contender_);
  } catch (const std::exception& error) {
    detail::warn(error.what());
  }
  std::_Exit(exit_code);
}

}  // namespace transom::tool
