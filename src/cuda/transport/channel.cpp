#include "cuda/transport/channel.hpp"

#include "core/util/text.hpp"
#include "cuda/stream/kernel/launch.hpp"
#include "cuda/transport/calls.hpp"
#include "cuda/transport/words/signals.hpp"
#include "mpi/engine/calls.hpp"

#include <algorithm>

namespace transom::detail::gpu {

Request StreamChannel::copy(const Copy& copy, BufferRefs&& refs) {
  stream_.begin_request(std::move(refs));
  const MemoryType local = copy.types[opposite(copy.remote)];
  if (copy.staged && copy.remote == destination) {
    OriginEndpoint& origin = endpoint(copy.rank);
    const SequenceNumber sequence =
        origin.put(stream_, {copy.plan, local, *copy.staged, copy.operation}, copy.signal);
    stream_.end_request();
    return origin.request(copy.rank, sequence);
  }
  if (copy.staged) {
    endpoint(copy.rank).get(stream_, {copy.plan, local, *copy.staged});
  } else {
    stream_.copy(copy.plan, copy.types, copy.operation);
  }
  if (copy.signal != nullptr) signal(*copy.signal, copy.rank);
  return stream_.request(copy.rank, stream_.end_request());
}

void StreamChannel::signal(const SignalState& signal_state, int rank) {
  if (signal_state.words != nullptr) {
    const WordSignal words(context_.env, signal_state);
    return launch(Notify{words.sender_to(rank)}, 1, 1, stream_.handle());
  }
  if (signals_by_staging(signal_state, rank))
    return endpoint(rank).notify(stream_, signal_state.key);
  context_.env.wait_until(
      PollMode::memory,
      [&] { return context_.ipc_signals.try_signal(stream_, signal_state, rank); },
      [&] { return concat("rank ", rank, " to wait for earlier signals"); });
}

/// A signal must not overtake staged requests that are still in flight.
bool StreamChannel::signals_by_staging(const SignalState& signal_state, int rank) {
  const bool is_direct = signal_state.words != nullptr
                             ? WordSignal(context_.env, signal_state).reaches(rank)
                             : context_.ipc_signals.reaches(rank);
  if (!is_direct) return true;
  const auto endpoint = endpoints_.find(rank);
  return endpoint != endpoints_.end() && !endpoint->second->is_drained();
}

void StreamChannel::await(SignalState& signal_state, std::uint64_t count, Count kind) {
  if (signal_state.words != nullptr) {
    const WordSignal words(context_.env, signal_state);
    context_.streams.follow_branches(stream_);
    launch(WaitForSignal{words.receiver(), count, kind}, 1, 1, stream_.handle());
    stream_.end_request();
    return;
  }
  IpcEventSignals::Wait wait{context_.ipc_signals.note_wait(signal_state, count, kind)};
  CheckedCollectives::WaitState wait_state({Wait::peer, calls::signal_wait});
  const auto what = [&] { return describe_signals(wait.wanted, wait.had); };
  context_.env.wait_until(
      poll_mode(), [&] { return context_.ipc_signals.try_wait(stream_, signal_state, wait); }, what,
      [&] { context_.host.collectives.check_deadlock(wait_state, wait.had, what); });
}

bool StreamChannel::try_await(SignalState& signal_state, std::uint64_t count) {
  if (signal_state.words != nullptr) {
    if (WordSignal(context_.env, signal_state).read(stream_) < count) return false;
    await(signal_state, count);
    return true;
  }
  IpcEventSignals::Wait wait{count};
  if (!context_.ipc_signals.try_wait(stream_, signal_state, wait)) return false;
  context_.ipc_signals.note_wait(signal_state, count, Count::total);
  return true;
}

void StreamChannel::fence() {
  if (stream_.is_capturing()) return capture_fence();
  if (context_.signalling == Signalling::events) return fence_by_events();
  context_.env.guard([&] { context_.word_fences.enqueue(stream_); });
}

/// The hosts meet now, and complete their staged requests. They have no part in the replays.
void StreamChannel::capture_fence() {
  if (!context_.may_all_use_words())
    stream_.forbid_capture("not all ranks are direct to each other. Call it between the launches");
  context_.env.team.require_mpi(calls::captured_fence.text());
  context_.env.attempt([&] {
    complete_remote();
    context_.staging.quiet(StagingEngine::Scope::of_released_engines);
  });
  context_.barrier(calls::captured_fence);
  context_.word_fences.capture(stream_);
}

/// With ordering by events, staging makes the host wait for the stream anyway, so a barrier of the
/// hosts is enough. Otherwise the streams run a barrier too, by signals in log(ranks) steps.
void StreamChannel::fence_by_events() {
  DeviceEnv& env = context_.env;
  if (poll_mode() == PollMode::mpi) env.team.require_mpi("a stream fence");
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
    stream_.record();
  });
}

void StreamChannel::barrier_for_fence(BarrierTime when) {
  context_.env.attempt([&] {
    stream_.rejoin();
    if (when == BarrierTime::after_the_stream) stream_.synchronize();
    if (context_.ordering == Ordering::events) complete_remote();
    wait_posted();
    for (const auto& [rank, endpoint] : endpoints_) endpoint->flush_in_stream(stream_);
    context_.staging.quiet(StagingEngine::Scope::of_released_engines);
  });
  const ScopedProgressPriority priority(*context_.env.progress_source);
  context_.barrier(calls::stream_fence);
}

PollMode StreamChannel::poll_mode() const {
  return endpoints_.empty() && context_.signals_all_by_events() ? PollMode::memory : PollMode::mpi;
}

void StreamChannel::release() {
  for (const auto& [rank, endpoint] : std::exchange(endpoints_, {}))
    context_.staging.release(*endpoint);
}

/// With gates, the proxy thread posts them, so the engine need not wait.
bool StreamChannel::are_puts_posted() const {
  const auto is_posted = [](const auto& entry) { return entry.second->is_posted(); };
  return context_.ordering == Ordering::gates ||
         (std::ranges::all_of(endpoints_, is_posted) &&
          context_.staging.are_plans_posted(stream_.user().engine));
}

void StreamChannel::wait_posted() {
  if (are_puts_posted()) return;
  context_.env.team.require_mpi(staged_request);
  context_.env.wait_until(
      PollMode::mpi, [this] { return are_puts_posted(); }, staged_requests);
}

void StreamChannel::complete_remote() {
  // Counting, unlike `all_of`, sends every query before any reply is waited for.
  const auto is_pending = [](const auto& entry) { return !entry.second->is_all_delivered(); };
  const auto is_complete = [&] { return std::ranges::count_if(endpoints_, is_pending) == 0; };
  context_.env.wait_until(PollMode::mpi, is_complete, staged_requests);
}

OriginEndpoint& StreamChannel::endpoint(int rank) {
  auto known = endpoints_.find(rank);
  if (known == endpoints_.end())
    known = endpoints_.emplace(rank, &context_.staging.acquire(rank, stream_.user())).first;
  return *known->second;
}

}  // namespace transom::detail::gpu
