#include "cuda/transport/channel.hpp"

#include "core/util/text.hpp"
#include "cuda/area/device_area_impl.hpp"

#include <algorithm>

namespace transom::detail::gpu {

Request StreamChannel::copy(const Copy& copy, Pins&& pins) {
  queue_.begin_request(std::move(pins));
  const Residence near = copy.ends[opposite(copy.far)];
  if (copy.staged && copy.far == destination) {
    OutboundLane& way = lane(copy.rank);
    const Ticket ticket =
        way.put(queue_, {copy.plan, near, *copy.staged},
                copy.signal != nullptr ? std::optional(copy.signal->key) : std::nullopt);
    queue_.end_request();
    return way.request(copy.rank, ticket);
  }
  if (copy.staged) {
    lane(copy.rank).get(queue_, {copy.plan, near, *copy.staged});
  } else {
    queue_.copy(copy.plan, copy.ends);
  }
  if (copy.signal != nullptr) signal(*copy.signal, copy.rank);
  return queue_.request(copy.rank, queue_.end_request());
}

void StreamChannel::signal(const Tally& tally, int rank) {
  if (signals_by_lane(rank)) return lane(rank).notify(queue_, tally.key);
  works_.site.wait_until(
      Awaited::memory, [&] { return works_.handover.try_signal(queue_, tally, rank); },
      [&] { return concat("rank ", rank, " to wait for earlier signals"); });
}

/// A signal must not overtake what is still in a lane.
bool StreamChannel::signals_by_lane(int rank) {
  if (!works_.hands_over_to(rank)) return true;
  const auto lane = lanes_.find(rank);
  return lane != lanes_.end() && !lane->second->is_quiet();
}

void StreamChannel::await(Tally& tally, std::uint64_t count) {
  Handover::Wait wait{count};
  Agreement::Vigil vigil({Wait::signal});
  const auto what = [&] { return describe_signals(count, wait.had); };
  works_.site.wait_until(
      awaited(), [&] { return works_.handover.try_wait(queue_, tally, wait); }, what,
      [&] { works_.fabric.agreement.keep_vigil(vigil, wait.had, what); });
}

/// By events, staging needs the host to wait for the stream anyway, and then its meeting with the
/// others is enough. Otherwise the streams meet too, by signals in log(ranks) steps.
void StreamChannel::fence() {
  Site& site = works_.site;
  if (awaited() == Awaited::mpi) site.team.require_mpi("a stream fence");
  const bool by_host = works_.ordering == Ordering::events && !works_.hands_over_to_all();
  meet_for_fence(by_host ? Meeting::after_the_stream : Meeting::at_once);
  if (by_host) return;

  const Favour favour(*site.service);
  site.guard([&] {
    const std::uint64_t count = ++works_.fences;
    std::int64_t distance = 1;
    for (Tally& step : works_.fence_signals->tallies) {
      signal(step, static_cast<int>((site.team.rank() + distance) % site.team.size()));
      await(step, count);
      distance *= 2;
    }
    queue_.mark();
  });
}

void StreamChannel::meet_for_fence(Meeting when) {
  works_.site.attempt([&] {
    require_no_capture(queue_.stream(), "fence");
    queue_.rejoin();
    if (when == Meeting::after_the_stream) queue_.await(queue_.mark());
    if (works_.ordering == Ordering::events) land();
    for (const auto& [rank, lane] : lanes_) lane->flush_in_stream(queue_);
    works_.courier.settle(Courier::Scope::of_gone_engines);
  });
  const Favour favour(*works_.site.service);
  meet_in_health(works_, Collective::stream_fence);
}

Awaited StreamChannel::awaited() const {
  return lanes_.empty() && works_.hands_over_to_all() ? Awaited::memory : Awaited::mpi;
}

void StreamChannel::dismiss() {
  for (const auto& [rank, lane] : std::exchange(lanes_, {})) works_.courier.dismiss(*lane);
}

/// With gates, that is the proxy's job.
bool StreamChannel::have_puts_left() const {
  return works_.ordering == Ordering::gates ||
         std::ranges::all_of(lanes_, [](const auto& entry) { return entry.second->has_left(); });
}

void StreamChannel::send_off() {
  if (have_puts_left()) return;
  works_.site.team.require_mpi(staging);
  works_.site.wait_until(
      Awaited::mpi, [this] { return have_puts_left(); }, staged_requests);
}

void StreamChannel::land() {
  works_.site.wait_until(
      Awaited::mpi,
      [&] {
        // All are asked before any is waited for.
        return std::ranges::count_if(lanes_, [](const auto& entry) {
                 return !entry.second->has_landed(entry.second->latest());
               }) == 0;
      },
      staged_requests);
}

OutboundLane& StreamChannel::lane(int rank) {
  auto known = lanes_.find(rank);
  if (known == lanes_.end()) known = lanes_.emplace(rank, &works_.courier.hire(rank)).first;
  return *known->second;
}

}  // namespace transom::detail::gpu
