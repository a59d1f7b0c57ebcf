#include "mpi/engine/engine_impl.hpp"

#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "mpi/sync/all_reduce.hpp"

#include <transom/error.hpp>

#include <atomic>

namespace transom::detail {

namespace {

/// A log costs about as much as this many single updates.
constexpr unsigned updates_before_log = 4;

}  // namespace

EngineImpl::EngineImpl(std::shared_ptr<AreaImpl> area)
    : area_(std::move(area)), context_(area_->context("an engine")) {}

EngineImpl::~EngineImpl() {
  close_cursor();
  or_end_job("an engine's requests may still touch memory that is being freed", [&] {
    submit_logged();
    for (std::size_t route = 0; route < host_route_count; ++route) {
      const auto& channel = channels_[route];
      if (!channel) continue;
      channel->keep_alive(logs_[route]);
      channel->keep_alive(groups);
      retire(channel);
    }
  });
}

void EngineImpl::use_cursors(PutCursor& puts, UpdateCursor& updates) noexcept {
  close_cursor();
  if (log_ != nullptr) {
    const std::scoped_lock lock(*log_);
    log_->close();
  }
  cursor_ = &puts;
  update_cursor_ = &updates;
}

Request EngineImpl::submit_update(const Transfer& transfer) {
  const Streak before = streak_;
  submit_logged();
  const Request request = submit(transfer);
  streak_ = {transfer.to.ptr.buffer,
             UpdateCursor::key_of(transfer.mode.operation, transfer.to.element_size), 1};
  if (streak_.buffer == before.buffer && streak_.key == before.key) streak_.length += before.length;
  if (streak_.length >= updates_before_log) open_log(transfer);
  return request;
}

void EngineImpl::open_log(const Transfer& transfer) {
  const auto& buffer = static_cast<const Allocation&>(*transfer.to.ptr.buffer);
  const Route route = buffer.window->atomics_route();
  std::shared_ptr<UpdateLog>& log = logs_[static_cast<std::size_t>(route)];
  if (!log) {
    log = std::make_shared<UpdateLog>(context_.team, channel(Route::shared), channel(route));
    context_.channels.add(log);
  }
  const std::scoped_lock lock(*log);
  log->open(*update_cursor_, buffer, transfer.mode.operation, transfer.to.element_size);
  log_ = log.get();
}

void EngineImpl::submit_log() {
  const std::scoped_lock lock(*log_);
  log_->submit();
  log_ = nullptr;
}

void EngineImpl::close_cursor() noexcept {
  if (Channel* const holder = std::exchange(cursor_holder_, nullptr)) {
    const std::scoped_lock lock(*holder);
    holder->close_cursor();
  }
}

void EngineImpl::retire(const std::shared_ptr<Channel>& channel) {
  const std::scoped_lock lock(*channel);
  if (channel->is_idle()) return;
  if (!context_.team.may_enter_mpi()) {
    if (channel->may_use(all_memory)) {
      warn(concat("destroying an engine with unfinished requests needs MPI, but ", thread_rule,
                  ". The engine's requests go on until the next fence"));
    }
    return context_.channels.adopt(channel);
  }
  channel->retire();
  if (!channel->is_idle()) context_.channels.keep_retired(channel);
}

void EngineImpl::wait_until_memory_unused() {
  if (!area_->open || !context_.team.may_enter_mpi()) return;
  on_each([](Channel& channel) { channel.wait_until_unused(all_memory); });
}

Request EngineImpl::submit(const Transfer& transfer) {
  const int rank = checks_.check(transfer);

  // The commonest requests need no plan.
  const bool is_plain = !transfer.is_get() && transfer.signal == nullptr;
  const std::size_t bytes = is_plain ? contiguous_bytes(transfer) : 0;
  const GlobalPtr& to = transfer.to.ptr;
  if (transfer.mode.operation.is_replace()) {
    if (bytes != 0 && bytes <= small_put_bytes && to.direct == nullptr && to.buffer != nullptr)
      return put_small(to, {to_pointer(transfer.from.ptr.address), bytes});
  } else if (bytes != 0) {
    const std::uintptr_t from = transfer.from.ptr.address;
    const bool overlaps = to.direct != nullptr && magnitude(as_given(to.address - from)) < bytes;
    const RemoteBuffer target = remote_of(to);
    const Route route = target.buffer.window->atomics_route(to, context_.team);
    if (!overlaps && (bytes <= small_put_bytes || route == Route::shared)) {
      return on(route, [&](Channel& channel) {
        return channel.request(rank,
                               channel.accumulate_run(target, to.address, {to_pointer(from), bytes},
                                                      transfer.mode.operation));
      });
    }
  }
  return submit_with_plan(transfer, rank);
}

Request EngineImpl::submit_with_plan(const Transfer& transfer, int rank) {
  Request made = start(PlannedTransfer::of(transfer), transfer.signal != nullptr);
  if (transfer.signal != nullptr) notify(Access::inside(*transfer.signal).ptr(rank));
  return made;
}

Request EngineImpl::start(const PlannedTransfer& transfer, bool signal_follows) {
  const CopyPlan& plan = transfer.plan;
  const GlobalPtr& remote = transfer.sides[transfer.remote()];
  if (plan.bytes() == 0) return {};
  if (remote.buffer == nullptr) {
    copy(plan);
    return {};
  }

  const RemoteBuffer target = remote_of(remote);
  const bool replaces = transfer.mode.operation.is_replace();
  const Window& window = *target.buffer.window;
  const Route copy_route = remote.direct != nullptr ? Route::shared : window.route();
  const Route route = replaces ? copy_route : window.atomics_route(remote, context_.team);
  if (signal_follows && route != Route::shared) context_.team.require_mpi(signalling);
  const auto submit_plan = [&](const CopyPlan& actual, const BufferBase* local_buffer) {
    const RoutedTransfer routed{transfer.mode, actual, target, local_buffer,
                                signal_follows && !transfer.mode.is_source_transient};
    return on(route, [&](Channel& channel) {
      return channel.request(target.rank, channel.submit(routed));
    });
  };
  if (replaces || remote.direct == nullptr || !may_overlap(plan)) {
    return submit_plan(plan, transfer.sides[transfer.local()].buffer);
  }
  const auto values = snapshot_source(plan);  // an accumulate's sides must not overlap
  return submit_plan(plan.with_packed(source, values.get()), nullptr);
}

std::uint64_t EngineImpl::update(const GlobalPtr& target, std::size_t count, const AtomicOp& how) {
  const char* const operation = how.expected ? "compare_exchange" : "fetch_add";
  checks_.check_atomic_target(operation, target);
  const RemoteBuffer part = remote_of(target);
  if (count != 1) {
    throw InvalidArgument(concat(operation, " takes one element, but was given ",
                                 view_text(target.buffer, target.rank), " of ", count,
                                 buffer_note(target.buffer), ". Use slice(index, 1)"));
  }
  const Route route = part.buffer.window->atomics_route(target, context_.team);
  const std::uint64_t held =
      on(route, [&](Channel& channel) { return channel.update(part, target.address, how); });
  channel(route).throw_remote_error();
  pace_update(target.address, held);
  return held;
}

/// An atomic on this node never waits, but a loop of them may be waiting for a rank that needs this
/// rank to call MPI, or to yield its core.
void EngineImpl::pace_update(std::uintptr_t element, std::uint64_t held) {
  const bool is_repeat = element == last_element_ && held == last_held_;
  last_element_ = element;
  last_held_ = held;
  if (is_repeat) submit_before_waiting();
  if (!is_repeat) polling_ = {};
  if ((is_repeat && polling_.pause()) || ++updates_ % 1024 == 0) context_.team.progress();
}

/// The rank that this one waits for may itself be waiting for a request in an unsent batch.
void EngineImpl::submit_before_waiting() {
  if (!holds_back_ && !only_direct_) on_each([](Channel& channel) { channel.submit_pending(); });
}

void EngineImpl::notify(int rank, const Signal& signal) { notify(counter("notify", signal, rank)); }

void EngineImpl::notify(const GlobalPtr& counter) {
  const RemoteBuffer target = remote_by_offset(counter);
  const Route route = signal_route(counter, target);
  prepare_signal(route, counter.rank);
  on(route, [&](Channel& channel) { channel.notify(target, counter.address); });
}

void EngineImpl::wait(const Signal& signal, std::uint64_t count) {
  const GlobalPtr own = counter("wait", signal, area_->rank);
  std::uint64_t had = 0;
  CheckedCollectives::WaitState wait_state({Wait::peer, calls::signal_wait});
  const auto what = [&] { return describe_signals(count, had); };
  if (value_of(own.address) < count) submit_before_waiting();
  context_.team.wait_until(
      context_.signal_poll_mode(), [&] { return (had = value_of(own.address)) >= count; }, what,
      [&] { context_.collectives.check_deadlock(wait_state, had, what); },
      [&] { return bell_of(own.address); });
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
  throw_remote_errors();
}

void EngineImpl::flush(int rank) {
  area_->check_rank("flush", rank);
  on_each([rank](Channel& channel) { channel.flush(rank); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  throw_remote_errors();
}

void EngineImpl::throw_remote_errors() {
  for (const auto& channel : channels_) {
    if (channel) channel->throw_remote_error();
  }
}

void EngineImpl::all_reduce(const ViewDescriptor& values, Operation operation) {
  constexpr const char* call = "all_reduce";
  checks_.check_in_place(call, values.ptr);
  const std::size_t size = values.element_size;
  const auto reduce = [&](std::uintptr_t first) {
    submit_before_waiting();
    detail::all_reduce(context_.team, context_.collectives,
                       {to_pointer(first), values.size() * size}, size, operation);
    TransferChecks::check_operation(call, operation, size);  // only now, so that no rank waits
  };
  if (!values.indices && is_contiguous(values)) return reduce(values.ptr.address);

  ByteBuffer storage;
  const ViewDescriptor packed =
      dense_view({address_of(storage.extend(values.size() * size))}, values.shape(), size);
  const CopyPlan unpack(call, values, packed);
  copy(CopyPlan(call, packed, values));
  reduce(packed.ptr.address);
  copy(unpack);
}

/// Remote errors are thrown only after the barrier, so that the other ranks are not left waiting.
void EngineImpl::fence() {
  complete_and_barrier();
  context_.channels.throw_remote_errors();
}

void EngineImpl::progress() {
  on_each([](Channel& channel) { channel.submit_pending(); });
  context_.team.progress();
}

MPI_Status EngineImpl::wait(MPI_Request& request) {
  context_.team.require_mpi("a wait for an MPI request");
  MPI_Status status{};
  const auto is_done = [&] {
    const NonFatalMpiScope non_fatal;  // the request is the application's
    int done = 0;
    TRANSOM_MPI(MPI_Test, &request, &done, &status);
    return done != 0;
  };
  poll_until(context_.team.wait_policy(), is_done, "the application's MPI request");
  context_.synchronize();
  return status;
}

Channel& EngineImpl::open_channel(Route route) {
  auto& channel = channels_[static_cast<std::size_t>(route)];
  channel = context_.open_channel(route);
  ++channel_count_;
  only_direct_ = only_direct_ && route == Route::shared;
  return *channel;
}

GlobalPtr EngineImpl::counter(const char* operation, const Signal& signal, int rank) const {
  return checks_.check_signal(operation, signal, rank).ptr(rank);
}

}  // namespace transom::detail
