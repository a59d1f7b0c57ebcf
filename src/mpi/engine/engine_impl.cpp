#include "mpi/engine/engine_impl.hpp"

#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "mpi/engine/check/checked_engine.hpp"

#include <transom/error.hpp>

#include <atomic>

namespace transom::detail {
namespace {

constexpr std::size_t small_put_bytes = 256;
constexpr const char* signalling = "a signal off the shared route";

Route copy_route(const GlobalPtr& ptr, const RemoteBuffer& remote) {
  return ptr.direct != nullptr ? Route::shared : remote.buffer.window->route();
}

/// A signal is an atomic addition, and avoids MPI's where those are unsafe.
Route signal_route(const GlobalPtr& counter, const RemoteBuffer& remote) {
  return counter.direct != nullptr ? Route::shared : remote.buffer.window->atomics_route();
}

RemoteBuffer part_with(const GlobalPtr& counter) {
  return {static_cast<const Allocation&>(*counter.buffer), counter.rank, 0};
}

void require_host(const char* operation, const GlobalPtr& ptr) {
  if (is_on_device(ptr)) require_on_host(operation, "side", ptr);
}

void check_op(DataType type, Op op) {
  if (op > Op::bit_xor) {
    throw InvalidArgument(concat("accumulate has no operation number ", static_cast<int>(op)));
  }
  if (op >= Op::bit_and && (type == DataType::float32 || type == DataType::float64)) {
    throw InvalidArgument("accumulate cannot apply a bitwise operation to floating-point numbers");
  }
}

}  // namespace

CopyPlan plan_copy(Verb verb, const ViewDescriptor& to, const ViewDescriptor& from) {
  const bool reads_remote = verb == Verb::get && !from.ptr.local && from.ptr.direct == nullptr;
  return {name_of(verb), to, from, reads_remote ? source : destination};
}

CopyPlan plan_accumulate(const ViewDescriptor& to, const ViewDescriptor& from) {
  if (to.indices) throw InvalidArgument("accumulate cannot scatter: only its source may select");
  return {"accumulate", to, from};
}

template <class Visit>
auto EngineImpl::on(Route route, Visit visit) {
  Channel& own = channel(route);
  const std::scoped_lock lock(own);
  return visit(own);
}

template <class Visit>
void EngineImpl::on_each(Visit visit) {
  for (const auto& channel : channels_) {
    if (!channel) continue;
    const std::scoped_lock lock(*channel);
    visit(*channel);
  }
}

EngineImpl::EngineImpl(std::shared_ptr<AreaImpl> area)
    : area_(std::move(area)), context_(area_->context("an engine")) {
  if (checking::RaceDetector* const detector = area_->detector())
    checked_ = detector->inspect(*this);
}

EngineImpl::~EngineImpl() {
  or_end_job("an engine's requests may still touch memory that is being freed", [&] {
    if (checked_ && checked_->retire()) area_->detector()->adopt(checked_);
    for (const auto& channel : channels_) {
      if (channel) retire(channel);
    }
  });
}

void EngineImpl::retire(const std::shared_ptr<Channel>& channel) {
  const std::scoped_lock lock(*channel);
  if (channel->is_idle()) return;
  if (!context_.team.may_enter_mpi()) {
    if (channel->has_borrowed(all_memory)) {
      warn(concat("destroying an engine with unfinished requests needs MPI, but ", thread_rule,
                  ". The engine's requests go on until the next fence"));
    }
    return context_.channels.adopt(channel);
  }
  channel->retire();
  if (!channel->is_idle()) context_.channels.keep_retired(channel);
}

void EngineImpl::give_back_memory() {
  if (!area_->open || !context_.team.may_enter_mpi()) return;
  on_each([](Channel& channel) { channel.give_back(all_memory); });
}

Request EngineImpl::copy(Verb verb, const ViewDescriptor& to, const ViewDescriptor& from,
                         const Signal* signal) {
  return copy(verb, to.ptr, from.ptr, plan_copy(verb, to, from), signal);
}

Request EngineImpl::copy(Verb verb, const Run& run, const Signal* signal) {
  // The commonest requests off the shared route take a short cut.
  const std::size_t bytes = run.count * run.element_size;
  if (verb == Verb::get || bytes == 0 || bytes > small_put_bytes || run.to.direct != nullptr ||
      run.to.buffer == nullptr) {
    return copy(verb, run.to, run.from, plan_of(run), signal);
  }
  require_local_side(name_of(verb), "source", run.from);
  const RemoteBuffer target = remote(name_of(verb), run.to);
  const Route route = target.buffer.window->route();
  const std::span data(to_pointer(run.from.address), bytes);
  if (signal == nullptr) {
    return on(route, [&](Channel& channel) {
      cursor_ = channel.cursor();
      return channel.request(target.rank, channel.put_small(target, run.to.address, data));
    });
  }

  const GlobalPtr to_notify = counter(name_of(verb), *signal, target.rank);
  const RemoteBuffer counters = part_with(to_notify);
  if (signal_route(to_notify, counters) != route) {
    return copy(verb, run.to, run.from, plan_of(run), signal);
  }
  context_.team.require_mpi(signalling);
  prepare_signal(route, target.rank);
  return on(route, [&](Channel& channel) {
    return channel.request(target.rank, channel.put_small_and_notify(target, run.to.address, data,
                                                                     counters, to_notify.address));
  });
}

Request EngineImpl::copy(Verb verb, const GlobalPtr& to, const GlobalPtr& from,
                         const CopyPlan& plan, const Signal* signal) {
  const char* const operation = name_of(verb);
  const bool is_get = verb == Verb::get;
  const GlobalPtr& there = is_get ? from : to;
  const GlobalPtr& here = is_get ? to : from;
  require_local_side(operation, is_get ? "destination" : "source", here);
  const auto target =
      there.buffer != nullptr ? std::optional(remote(operation, there)) : std::nullopt;
  const int rank = target ? target->rank : area_->rank;
  const GlobalPtr to_notify = signal != nullptr ? counter(operation, *signal, rank) : GlobalPtr();

  Request made;
  if (!target) {
    require_host(operation, there);
    detail::copy(plan);
  } else if (plan.bytes() > 0) {
    const bool borrowed = verb == Verb::put_value;
    const Transfer transfer{plan, *target, here.buffer, borrowed, signal != nullptr && !borrowed};
    const Route route = copy_route(there, *target);
    if (signal != nullptr && route != Route::shared) context_.team.require_mpi(signalling);
    made = on(route, [&](Channel& channel) {
      return channel.request(rank, is_get ? channel.get(transfer) : channel.put(transfer));
    });
  }
  if (signal != nullptr) notify(to_notify);
  return made;
}

Request EngineImpl::accumulate(const ViewDescriptor& to, const ViewDescriptor& from, DataType type,
                               Op op) {
  return accumulate(to.ptr, from.ptr, plan_accumulate(to, from), type, op);
}

Request EngineImpl::accumulate(const Run& run, DataType type, Op op) {
  if (run.count != 1) return accumulate(run.to, run.from, plan_of(run), type, op);
  require_local_side("accumulate", "source", run.from);
  const RemoteBuffer target = remote("accumulate", run.to);
  check_op(type, op);
  return on(AreaContext::atomics_route(*target.buffer.window, run.to), [&](Channel& channel) {
    return channel.request(
        target.rank,
        channel.accumulate_one(target, run.to.address, to_pointer(run.from.address), type, op));
  });
}

Request EngineImpl::accumulate(const GlobalPtr& to, const GlobalPtr& from, const CopyPlan& plan,
                               DataType type, Op op) {
  require_local_side("accumulate", "source", from);
  const RemoteBuffer target = remote("accumulate", to);
  check_op(type, op);
  if (plan.bytes() == 0) return {};

  const auto issue = [&](const Transfer& transfer) {
    return on(AreaContext::atomics_route(*target.buffer.window, to), [&](Channel& channel) {
      return channel.request(target.rank, channel.accumulate(transfer, type, op));
    });
  };
  if (to.direct == nullptr || !may_overlap(plan)) return issue({plan, target, from.buffer});
  const auto values = snapshot_source(plan);
  return issue({plan.with_packed(source, values.get()), target, nullptr, true});
}

std::uint64_t EngineImpl::update(const GlobalPtr& target, std::size_t count, const AtomicOp& how) {
  const char* const operation = how.expected ? "compare_exchange" : "fetch_add";
  const RemoteBuffer part = remote(operation, target);
  if (count != 1) {
    throw InvalidArgument(concat(operation, " takes one element, but was given ",
                                 view_text(target.buffer, target.rank), " of ", count,
                                 buffer_note(target.buffer), ". Use slice(index, 1)"));
  }
  const Route route = AreaContext::atomics_route(*part.buffer.window, target);
  const std::uint64_t held =
      on(route, [&](Channel& channel) { return channel.update(part, target.address, how); });
  channel(route).throw_remote_error();
  pace_update(target.address, held);
  return held;
}

/// An atomic on this node never waits, but a loop of them may be waiting for a rank that needs this
/// one's MPI, or its core.
void EngineImpl::pace_update(std::uintptr_t element, std::uint64_t held) {
  const bool is_repeat = element == last_element_ && held == last_held_;
  last_element_ = element;
  last_held_ = held;
  if (is_repeat) submit_before_waiting();
  if (!is_repeat) polling_ = {};
  if ((is_repeat && polling_.pause()) || ++updates_ % 1024 == 0) context_.team.progress();
}

/// The rank that is waited for may itself be looking for a request that is still in a batch. The
/// checked mode holds requests back on purpose.
void EngineImpl::submit_before_waiting() {
  if (checked_ == nullptr && !only_direct_)
    on_each([](Channel& channel) { channel.submit_pending(); });
}

void EngineImpl::notify(int rank, const Signal& signal) { notify(counter("notify", signal, rank)); }

void EngineImpl::notify(const GlobalPtr& counter) {
  const RemoteBuffer target = part_with(counter);
  const Route route = signal_route(counter, target);
  prepare_signal(route, counter.rank);
  on(route, [&](Channel& channel) { channel.notify(target, counter.address); });
}

/// A signal follows the requests of its own route by itself.
void EngineImpl::prepare_signal(Route route, int rank) {
  const Channel* const own = &channel(route);
  on_each([&](Channel& other) {
    if (&other != own) other.flush(rank);
  });
}

void EngineImpl::wait(const Signal& signal, std::uint64_t count) {
  const GlobalPtr own = counter("wait", signal, area_->rank);
  std::uint64_t had = 0;
  CheckedCollectives::WaitState wait_state({Wait::signal});
  const auto what = [&] { return describe_signals(count, had); };
  if (value_of(own.address) < count) submit_before_waiting();
  context_.team.wait_until(
      context_.signal_poll_mode(), [&] { return (had = value_of(own.address)) >= count; }, what,
      [&] { context_.collectives.check_deadlock(wait_state, had, what); });
  context_.synchronize();
}

bool EngineImpl::test(const Signal& signal, std::uint64_t count) {
  const GlobalPtr own = counter("test", signal, area_->rank);
  if (value_of(own.address) < count) {
    submit_before_waiting();
    context_.team.progress();
    if (value_of(own.address) < count) return false;
  }
  context_.synchronize();
  return true;
}

void EngineImpl::flush() {
  on_each([](Channel& channel) { channel.flush(); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const auto& channel : channels_) {
    if (channel) channel->throw_remote_error();
  }
}

/// It reports only after the meeting, so that the other ranks are not left waiting.
void EngineImpl::fence() {
  complete_and_meet();
  context_.channels.throw_remote_errors();
}

void EngineImpl::complete_and_meet() {
  if (context_.uses_mpi()) {
    context_.team.require_mpi("a fence off the shared route");
    if (!only_direct_) on_each([](Channel& channel) { channel.flush_for_fence(); });
    // Another thread may be about to wait for its requests, and cannot count on a fence at their
    // target.
    context_.channels.complete_all(context_.team.is_threaded()
                                       ? static_cast<void (Channel::*)()>(&Channel::flush)
                                       : &Channel::flush_for_fence);
    context_.quiet();
  }
  context_.synchronize();
  context_.collectives.barrier(Collective::fence);
  context_.synchronize();
}

void EngineImpl::progress() {
  on_each([](Channel& channel) { channel.submit_pending(); });
  context_.team.progress();
}

MPI_Status EngineImpl::wait(MPI_Request& request) {
  context_.team.require_mpi("a wait for an MPI request");
  MPI_Status status{};
  const auto is_done = [&] {
    const NonFatalMpiScope recoverable;  // the request is the application's
    int done = 0;
    TRANSOM_MPI(MPI_Test, &request, &done, &status);
    return done != 0;
  };
  poll_until(context_.team.wait_policy(), is_done, "the application's MPI request");
  context_.synchronize();
  return status;
}

Channel& EngineImpl::channel(Route route) {
  auto& channel = channels_[static_cast<std::size_t>(route)];
  if (!channel) [[unlikely]] {
    channel = context_.open_channel(route);
    only_direct_ = only_direct_ && route == Route::shared;
  }
  return *channel;
}

void EngineImpl::require_local_side(const char* operation, const char* side,
                                    const GlobalPtr& ptr) const {
  require_on_host(operation, side, ptr);
  // That area could be closed under the request.
  if (ptr.buffer != nullptr && ptr.buffer->area_base != area_.get()) {
    throw InvalidArgument(
        concat(operation, " was given a ", side, buffer_note(ptr.buffer),
               " of another area. Pass its span(), and keep it until the request is complete"));
  }
}

/// The part of a buffer that `ptr` is in. Throws unless that is one of this area's.
RemoteBuffer EngineImpl::remote(const char* operation, const GlobalPtr& ptr) const {
  require_host(operation, ptr);
  if (ptr.buffer == nullptr) {
    throw InvalidArgument(concat(operation, " needs a target in one of the area's buffers, but ",
                                 "was given the application's own memory"));
  }
  if (ptr.buffer->area_base != area_.get()) {
    throw InvalidArgument(concat(operation, " was given a view", buffer_note(ptr.buffer),
                                 " of another area. Use an engine of that area"));
  }
  const auto& buffer = static_cast<const Allocation&>(*ptr.buffer);
  const bool needs_base = ptr.direct != nullptr && buffer.window->has_mpi_atomics();
  return {buffer, ptr.rank, needs_base ? buffer.direct_base(ptr.rank) : 0};
}

/// Where the counter of `rank` is. Throws unless the signal is one of this area's.
GlobalPtr EngineImpl::counter(const char* operation, const Signal& signal, int rank) const {
  const SignalRef& ref = Access::inside(signal);
  if (!ref.counters) throw_empty("signal");
  if (ref.counters->area_base->on_device) {
    throw InvalidArgument(concat(operation, " was given a device area's signal, but this is a ",
                                 "host engine. Use a StreamEngine, or WindowArea::signal"));
  }
  if (ref.counters->area_base != area_.get()) {
    throw InvalidArgument(
        concat(operation, " was given a signal of another area. Use an engine of that area"));
  }
  area_->check_rank(operation, rank);
  return ref.ptr(rank);
}

}  // namespace transom::detail
