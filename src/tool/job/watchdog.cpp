#include "tool/job/watchdog.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <cstdlib>

namespace transom::tool {

Watchdog::Watchdog(std::chrono::nanoseconds limit, HangHandler on_hang)
    : limit_(limit), on_hang_(std::move(on_hang)) {
  if (on_hang_) thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Watchdog::begin(std::string work) {
  const auto guard = lock();
  work_ = std::move(work);
  variant_.clear();
  deadline_ = Clock::now() + limit_;
}

void Watchdog::set_variant(std::string_view variant) {
  const auto guard = lock();
  variant_ = variant;
  deadline_ = Clock::now() + limit_;
}

void Watchdog::watch(const std::stop_token& stop) {
  auto guard = lock();
  while (Clock::now() < deadline_) {
    wake_.wait_until(guard, stop, Clock::time_point(deadline_), [] { return false; });
    if (stop.stop_requested()) return;
  }
  const std::string seconds = report::format_number(std::chrono::duration<double>(limit_).count());
  const std::string who = variant_.empty() ? "" : detail::concat(", in a sample of ", variant_);
  try {
    on_hang_(detail::concat(work_, " was stuck for ", seconds, " s", who), variant_);
  } catch (const std::exception& error) {
    detail::warn(error.what());
  }
  std::_Exit(exit_code);
}

}  // namespace transom::tool
