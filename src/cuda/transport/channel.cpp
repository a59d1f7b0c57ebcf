#include "cuda/transport/channel.hpp"

#include "core/util/text.hpp"
#include "cuda/area/device_area_impl.hpp"

#include <algorithm>

namespace transom::detail::gpu {

Request StreamChannel::copy(const Copy& copy, BufferRefs&& refs) {
  queue_.begin_request(std::move(refs));
  const MemoryType local = copy.ends[opposite(copy.remote)];
  if (copy.staged && copy.remote == destination) {
    OriginEndpoint& direction = endpoint(copy.rank);
    const SequenceNumber sequence =
        direction.put(queue_, {copy.plan, local, *copy.staged},
                      copy.signal != nullptr ? std::optional(copy.signal->key) : std::nullopt);
    queue_.end_request();
    return direction.request(copy.rank, sequence);
  }
  if (copy.staged) {
    endpoint(copy.rank).get(queue_, {copy.plan, local, *copy.staged});
  } else {
    queue_.copy(copy.plan, copy.ends);
  }
  if (copy.signal != nullptr) signal(*copy.signal, copy.rank);
  return queue_.request(copy.rank, queue_.end_request());
}

void StreamChannel::signal(const SignalState& signal_state, int rank) {
  if (signals_by_staging(rank)) return endpoint(rank).notify(queue_, signal_state.key);
  context_.env.wait_until(
      PollMode::memory, [&] { return context_.ipc_signals.try_signal(queue_, signal_state, rank); },
      [&] { return concat("rank ", rank, " to wait for earlier signals"); });
}

/// A signal must not overtake what is still in a lane.
bool StreamChannel::signals_by_staging(int rank) {
  if (!context_.signals_by_events(rank)) return true;
  const auto endpoint = endpoints_.find(rank);
  return endpoint != endpoints_.end() && !endpoint->second->is_drained();
}

void StreamChannel::await(SignalState& signal_state, std::uint64_t count) {
  IpcEventSignals::Wait wait{count};
  CheckedCollectives::WaitState wait_state({Wait::signal});
  const auto what = [&] { return describe_signals(count, wait.had); };
  context_.env.wait_until(
      mode(), [&] { return context_.ipc_signals.try_wait(queue_, signal_state, wait); }, what,
      [&] { context_.context.collectives.check_deadlock(wait_state, wait.had, what); });
}

/// By events, staging needs the host to wait for the stream anyway, and then its meeting with the
/// others is enough. Otherwise the streams meet too, by signals in log(ranks) steps.
void StreamChannel::fence() {
  DeviceEnv& env = context_.env;
  if (mode() == PollMode::mpi) env.team.require_mpi("a stream fence");
  const bool by_host = context_.ordering == Ordering::events && !context_.signals_all_by_events();
  barrier_for_fence(by_host ? BarrierTime::after_the_stream : BarrierTime::at_once);
  if (by_host) return;

  const ScopedProgressPriority priority(*env.progress_source);
  env.guard([&] {
    const std::uint64_t count = ++context_.fences;
    std::int64_t distance = 1;
    for (SignalState& step : context_.fence_signals->signal_states) {
      signal(step, static_cast<int>((env.team.rank() + distance) % env.team.size()));
      await(step, count);
      distance *= 2;
    }
    queue_.record();
  });
}

void StreamChannel::barrier_for_fence(BarrierTime when) {
  context_.env.attempt([&] {
    require_no_capture(queue_.stream(), "fence");
    queue_.rejoin();
    if (when == BarrierTime::after_the_stream) queue_.await(queue_.record());
    if (context_.ordering == Ordering::events) complete_remote();
    for (const auto& [rank, endpoint] : endpoints_) endpoint->flush_in_stream(queue_);
    context_.staging.quiet(StagingEngine::Scope::of_gone_engines);
  });
  const ScopedProgressPriority priority(*context_.env.progress_source);
  checked_barrier(context_, Collective::stream_fence);
}

PollMode StreamChannel::mode() const {
  return endpoints_.empty() && context_.signals_all_by_events() ? PollMode::memory : PollMode::mpi;
}

void StreamChannel::release() {
  for (const auto& [rank, endpoint] : std::exchange(endpoints_, {}))
    context_.staging.release(*endpoint);
}

/// With gates, that is the proxy's job.
bool StreamChannel::are_puts_posted() const {
  return context_.ordering == Ordering::gates ||
         std::ranges::all_of(endpoints_,
                             [](const auto& entry) { return entry.second->has_left(); });
}

void StreamChannel::wait_posted() {
  if (are_puts_posted()) return;
  context_.env.team.require_mpi(staged_request);
  context_.env.wait_until(
      PollMode::mpi, [this] { return are_puts_posted(); }, staged_requests);
}

void StreamChannel::complete_remote() {
  context_.env.wait_until(
      PollMode::mpi,
      [&] {
        // All are asked before any is waited for.
        return std::ranges::count_if(endpoints_, [](const auto& entry) {
                 return !entry.second->is_delivered(entry.second->latest());
               }) == 0;
      },
      staged_requests);
}

OriginEndpoint& StreamChannel::endpoint(int rank) {
  auto known = endpoints_.find(rank);
  if (known == endpoints_.end())
    known = endpoints_.emplace(rank, &context_.staging.acquire(rank)).first;
  return *known->second;
}

}  // namespace transom::detail::gpu
