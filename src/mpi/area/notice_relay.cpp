#include "mpi/area/notice_relay.hpp"

namespace transom::detail {

NoticeRelay::NoticeRelay(const Team& team, CheckedCollectives& collectives, MpiAmTransport& am)
    : team_(team),
      collectives_(collectives),
      am_(am),
      handler_(am.add_handler([this](int /*origin*/, auto /*payload*/) {
        forward(&MpiAmTransport::call_from_handler);
      })) {}

bool NoticeRelay::may_warn(std::chrono::nanoseconds quiet) {
  if (has_heard_within(quiet) || !collectives_.is_first_to_warn(quiet)) return false;
  if (team_.spans_nodes() && team_.may_enter_mpi()) forward(&MpiAmTransport::call);
  return true;
}

bool NoticeRelay::has_heard_within(std::chrono::nanoseconds time) const noexcept {
  const Clock::time_point last = last_heard_;
  return last != Clock::time_point() && Clock::now() - last < time;
}

void NoticeRelay::forward(void (MpiAmTransport::*call)(int, HandlerId,
                                                       std::span<const std::byte>)) {
  if (is_stopped_ || has_heard_within(WaitTimer::until_notice / 2)) return;
  last_heard_ = Clock::now();
  for (std::int64_t stride = 1; stride < team_.size(); stride *= 2) {
    (am_.*call)(static_cast<int>((team_.rank() + stride) % team_.size()), handler_, {});
  }
}

}  // namespace transom::detail
