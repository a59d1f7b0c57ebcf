#include "cuda/engine/stream_engine_impl.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/trace.hpp"
#include "cuda/transport/words/signals.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr const char* building = "a stream engine";
constexpr const char* needs_words =
    "its signal travels by events. Make one with signal(Signalling::words)";

[[noreturn]] void throw_words_staged(const char* operation, int rank) {
  throw InvalidArgument(
      concat(operation, " has a signal by words, but it or an earlier request to ", "rank ", rank,
             " is staged through MPI. Use a signal by events, or flush the earlier request first"));
}

StreamContext& borrow_stream(DeviceContext& context, cudaStream_t handle, StreamUser user) {
  return *context.env.guard([&] {
    require_stream_of(context.env.device, handle, "building a stream engine or a plan");
    return &context.streams.borrow(handle, user);
  });
}

/// Finds out whether a list is in device memory.
void locate_indices(const char* operation, ViewDescriptor& view, int device) {
  if (!view.indices || view.extents[view.selected_axis] == 0) return;
  const std::uintptr_t list = address_of(view.indices.data);
  const PointerInfo found =
      examine({list, list + view.extents[view.selected_axis] * view.indices.width});
  view.indices.is_on_device = found.device >= 0;
  if (!view.indices.is_on_device) return;
  if (found.memory_type != MemoryType::device || found.device != device) {
    throw InvalidArgument(concat(operation, " was given a list of indices that is not all in the ",
                                 "memory of device ", device));
  }
}

void check_accumulate_target(const char* operation, const GlobalPtr& ptr) {
  if (is_on_device(ptr)) return;
  throw InvalidArgument(concat(operation,
                               " on a stream needs a target in a device buffer, as a GPU's ",
                               "atomics on host memory are not atomic for anyone else",
                               buffer_note(ptr.buffer), ". Use a host engine"));
}

}  // namespace

StreamEngineImpl::StreamEngineImpl(std::shared_ptr<AreaImpl> host,
                                   std::shared_ptr<DeviceAreaImpl> area, cudaStream_t handle,
                                   std::thread::id thread, StreamUser user)
    : host_(std::move(host)),
      area_(std::move(area)),
      context_(area_->context(building)),
      handle_(handle),
      thread_(thread),
      stream_(borrow_stream(context_, handle, user)),
      channel_(area_->channel_for(stream_)) {}

StreamEngineImpl::~StreamEngineImpl() {
  if (!area_->open) return;
  stream_.abandon_captured_branch();
  try {
    if (!context_.env.errors.has_failed()) {
      context_.env.guard([&] {
        channel_.submit_pending_aside();
        stream_.await(stream_.events().latest());
        if (context_.env.team.may_enter_mpi()) channel_.wait_posted();
      });
    }
  } catch (const std::exception& error) {
    warn(error.what());
    context_.env.errors.fail_here(error.what());  // its stream may still touch its buffers
  }
  // A stream that may be stuck keeps its buffers.
  if (context_.env.errors.has_failed() && !stream_.drain_after_error()) return;
  channel_.release();
  context_.streams.release(stream_);
}

template <class Body>
auto StreamEngineImpl::call(const char* operation, Body&& body) {
  const Trace trace(operation);
  check_caller(operation);
  const bool was_healthy = !context_.env.errors.has_failed();
  try {
    return context_.env.guard([&] {
      const StreamContext::CallScope scope(stream_, operation);
      channel_.check_capture();
      stream_.rejoin();
      return body();
    });
  } catch (const Error&) {
    if (!context_.env.errors.has_failed()) throw;
    if (was_healthy) stream_.abandon_request();
    stream_.abandon_branch();
    throw;
  }
}

void StreamEngineImpl::check_caller(const char* operation) {
  area_->require_open(operation);
  context_.spins.set_stage(Presence::working);
  int current = 0;  // if CUDA has failed, the call itself finds that out and tells the other ranks
  if (cudaGetDevice(&current) == cudaSuccess && current != area_->device()) {
    throw InvalidState(concat(operation, " was called on the wrong device: ", current,
                              " is current, but the area is on device ", area_->device()));
  }
  if (handle_ == cudaStreamPerThread && std::this_thread::get_id() != thread_) {
    throw InvalidState(concat(operation, " is on the per-thread default stream of another thread. ",
                              "Build an engine in this one"));
  }
}

SignalState& StreamEngineImpl::signal_on(const char* operation, const Signal& signal,
                                         int rank) const {
  const SignalRef& ref = checks_.check_signal(operation, signal, rank);
  return static_cast<const DeviceAllocation&>(*ref.counters).block->signal_states[ref.index];
}

Request StreamEngineImpl::submit(const Transfer& transfer) {
  return call(transfer.mode.name, [&] { return check_and_enqueue(transfer); });
}

MemoryType StreamEngineImpl::locate(const char* operation, const ViewDescriptor& view) {
  return call(operation, [&] {
    checks_.check_reachable(operation, view.ptr);
    return view.size() == 0 ? MemoryType::device
                            : memory_type(operation, view.ptr, bounds_of(view));
  });
}

bool StreamEngineImpl::is_capturing(const char* operation) {
  return call(operation, [&] { return stream_.is_capturing(); });
}

void StreamEngineImpl::add_branch() {
  context_.env.guard([&] { context_.streams.add_branch(stream_); });
}

void StreamEngineImpl::fork(const char* operation) {
  call(operation, [&] { stream_.fork(); });
}

void StreamEngineImpl::join(const char* operation) {
  if (stream_.is_forked()) call(operation, [&] { stream_.join(); });
}

void StreamEngineImpl::after_requests(const std::function<void(StreamContext&)>& work) {
  context_.env.guard([&] {
    stream_.await(stream_.events().latest());
    work(stream_);
  });
}

std::uintptr_t StreamEngineImpl::open_channel(const ViewDescriptor& to, const Signal& signal,
                                              SignalSender& sender, SignalReceiver& receiver) {
  const std::uintptr_t address = area_->mapped_address("channel", to.ptr);
  if (!is_contiguous(to)) {
    throw InvalidArgument(concat("channel needs a contiguous view, but that of ", extents_text(to),
                                 " has gaps or is transposed", buffer_note(to.ptr.buffer)));
  }
  const SignalState& signal_state = signal_on("channel", signal, to.ptr.rank);
  if (signal_state.words == nullptr)
    throw InvalidArgument(concat("channel cannot take this signal, as ", needs_words));
  const WordSignal words(context_.env, signal_state);
  if (!words.reaches(to.ptr.rank)) throw_words_staged("channel", to.ptr.rank);
  sender = words.sender_to(to.ptr.rank);
  receiver = words.receiver();
  context_.env.has_untracked_work = true;
  return address;
}

void StreamEngineImpl::check_way(const char* operation, int rank, bool is_staged,
                                 const SignalState* signal) {
  if (!is_staged && (signal == nullptr || !channel_.signals_by_staging(*signal, rank))) {
    if (signal != nullptr && signal->words == nullptr) stream_.forbid_capture(needs_words);
    return;
  }
  if (stream_.is_capturing()) {
    refuse_capture(operation,
                   is_staged
                       ? concat("it is staged through MPI to rank ", rank,
                                ". Call it between the graph's launches")
                       : concat("its signal to rank ", rank, " is staged through MPI, or follows ",
                                "a staged request. Flush or fence before the capture"));
  }
  if (signal != nullptr && signal->words != nullptr) throw_words_staged(operation, rank);
  if (context_.signalling == Signalling::words) {
    throw InvalidArgument(
        concat(operation, " would be staged through MPI to rank ", rank,
               ", whose GPU could be spinning in front of it. Keep to device ",
               "memory that the ranks map, or build the area to signal by events"));
  }
  context_.env.team.require_mpi(staged_request);
}

/// The area waits for the device before it reuses a device buffer, but knows nothing of graphs. It
/// must unmap exposed memory when the application says, and not when CUDA lets go of a graph.
void StreamEngineImpl::keep(BufferRefs& refs, const BufferBase* buffer, bool is_captured) const {
  if (buffer == nullptr) return;
  const bool is_own = buffer->area_base == area_.get();
  if (is_own ? is_captured && static_cast<const DeviceAllocation&>(*buffer).block->exposure == 0
             : !buffer->area_base->on_device) {
    refs.add(buffer);
  }
}

void StreamEngineImpl::add_for_graph(BufferRefs& refs, const Signal* signal) const {
  if (signal != nullptr && stream_.is_capturing()) refs.add(Access::inside(*signal).counters.get());
}

void StreamEngineImpl::enqueue(const char* operation, BufferRefs&& refs,
                               const std::function<void(StreamContext&)>& copies) {
  call(operation, [&] {
    stream_.begin_request(std::move(refs));
    copies(stream_);
    stream_.end_request();
  });
}

std::optional<RemoteBufferId> StreamEngineImpl::resolve(GlobalPtr& ptr, Operation operation) const {
  if (ptr.buffer == nullptr || ptr.local) return std::nullopt;
  if (ptr.buffer->area_base == host_.get()) {
    if (ptr.direct != nullptr) return std::nullopt;
    return RemoteBufferId{RemoteBufferId::host_window,
                          static_cast<const Allocation&>(*ptr.buffer).window->id()};
  }
  const auto& buffer = static_cast<const DeviceAllocation&>(*ptr.buffer);
  const Team& team = context_.env.team;
  const auto base = buffer.block->base_on(team, ptr.rank);
  if (!base || (!operation.is_replace() &&
                !context_.has_native_atomics[team.node_rank_of(ptr.rank).value()])) {
    return RemoteBufferId::of(buffer);
  }
  ptr.address += *base;
  return std::nullopt;
}

MemoryType StreamEngineImpl::memory_type(const char* operation, const GlobalPtr& ptr,
                                         const CopyPlan::Bounds& bounds) const {
  if (ptr.buffer != nullptr) {
    if (ptr.buffer->area_base == area_.get()) return MemoryType::device;
    const Window& window = *static_cast<const Allocation&>(*ptr.buffer).window;
    if (window.segment() != nullptr) {
      return pin_share(window, context_.env.team.node_rank_of(ptr.rank).value());
    }
  }
  const PointerInfo found = examine(bounds);
  if (found.memory_type != MemoryType::device && (is_on_device(ptr) || found.device >= 0)) {
    throw InvalidArgument(concat(operation, " was given a device view of ",
                                 bytes_text(bounds.high - bounds.low),
                                 " that is not all in device memory. For host memory, use view"));
  }
  if (found.device >= 0 && found.device != area_->device()) {
    throw InvalidArgument(concat(operation, " was given memory of the wrong device: ", found.device,
                                 ", while the area is on device ", area_->device()));
  }
  return found.memory_type;
}

Request StreamEngineImpl::check_and_enqueue(Transfer transfer) {
  const char* const operation = transfer.mode.name;
  const int rank = checks_.check(transfer);
  const SignalState* const signal =
      transfer.signal != nullptr ? &signal_on(operation, *transfer.signal, rank) : nullptr;
  const std::array sides{&transfer.to, &transfer.from};
  const Side remote = transfer.is_get() ? source : destination;
  const Side local = opposite(remote);
  const Operation update = transfer.mode.operation;
  if (!update.is_replace()) check_accumulate_target(operation, transfer.to.ptr);
  for (ViewDescriptor* side : sides) locate_indices(operation, *side, area_->device());
  const std::optional<RemoteBufferId> staged = resolve(sides[remote]->ptr, update);
  check_way(operation, rank, staged.has_value(), signal);

  const CopyPlan plan = plan_of(transfer, !staged);
  if (plan.bytes() == 0)
    return signal != nullptr ? raise(*transfer.signal, *signal, rank) : Request();
  MemoryTypes types{};
  types[local] = transfer.mode.is_source_transient
                     ? MemoryType::transient
                     : memory_type(operation, sides[local]->ptr, plan.bounds(local));
  if (!staged) types[remote] = memory_type(operation, sides[remote]->ptr, plan.bounds(remote));
  for (const Side side : {destination, source}) {
    if (!sides[side]->indices.is_on_device || types[side] != MemoryType::pageable) continue;
    throw InvalidArgument(
        concat(operation, " selects from pageable memory by indices in device ",
               "memory, but no kernel can reach the one, nor the host the other"));
  }

  BufferRefs refs;
  for (const ViewDescriptor* side : sides) {
    for (const BufferBase* buffer : {side->ptr.buffer, side->index_buffer})
      keep(refs, buffer, stream_.is_capturing());
  }
  add_for_graph(refs, transfer.signal);
  return channel_.copy(
      {plan, remote, rank, sides[remote]->ptr.buffer, staged, types, signal, update},
      std::move(refs));
}

Request StreamEngineImpl::raise(const Signal& signal, const SignalState& signal_state, int rank) {
  BufferRefs refs;
  add_for_graph(refs, &signal);
  stream_.begin_request(std::move(refs));
  channel_.signal(signal_state, rank);
  return stream_.request(rank, stream_.end_request());
}

void StreamEngineImpl::notify(int rank, const Signal& signal) {
  call("notify", [&] {
    const SignalState& signal_state = signal_on("notify", signal, rank);
    check_way("notify", rank, false, &signal_state);
    raise(signal, signal_state, rank);
  });
}

void StreamEngineImpl::wait(const Signal& signal, std::uint64_t count, Count kind) {
  const char* const operation = kind == Count::total ? "wait" : "wait_next";
  call(operation, [&] {
    SignalState& signal_state = signal_on(operation, signal, host_->rank);
    if (signal_state.words == nullptr) stream_.forbid_capture(needs_words);
    if (kind == Count::total)
      stream_.forbid_capture("all replays would wait for the same count. Use wait_next");
    BufferRefs refs;
    add_for_graph(refs, &signal);
    stream_.begin_request(std::move(refs));
    channel_.await(signal_state, count, kind);
    channel_.wait_posted();
  });
}

bool StreamEngineImpl::test(const Signal& signal, std::uint64_t count) {
  return call("test", [&] {
    stream_.forbid_capture();
    SignalState& signal_state = signal_on("test", signal, host_->rank);
    context_.env.team.progress();
    context_.env.errors.check();
    return channel_.try_await(signal_state, count) && channel_.are_puts_posted();
  });
}

void StreamEngineImpl::fence() {
  const Trace trace("fence");
  check_caller("fence");
  // A rank whose area has failed must still meet the others, so that all of them throw.
  std::optional<StreamContext::CallScope> scope;
  context_.env.attempt([&] { scope.emplace(stream_, "fence"); });
  channel_.check_capture();
  channel_.fence();
}

void StreamEngineImpl::flush() {
  call("flush", [&] {
    stream_.forbid_capture();
    channel_.submit_pending();
    stream_.await(stream_.events().latest());
    channel_.complete_remote();
    channel_.wait_posted();
  });
}

void StreamEngineImpl::progress() {
  call("progress", [&] {
    stream_.forbid_capture();
    channel_.submit_pending();
    context_.env.team.progress();
    channel_.wait_posted();
  });
}

void StreamEngineImpl::synchronize() {
  call("synchronize", [&] {
    stream_.forbid_capture();
    channel_.submit_pending();
    context_.env.team.progress();
    context_.env.wait_until(
        channel_.poll_mode(), [&] { return is_idle(handle_); }, own_stream);
    stream_.await(stream_.events().latest());  // this releases the buffers
    context_.streams.await_plans_of(stream_.user().engine);
    channel_.wait_posted();
  });
}

Request StreamEngineImpl::record() {
  return call("record", [&] { return stream_.request(host_->rank, stream_.record()); });
}

void StreamEngineImpl::precede(cudaStream_t follower) {
  if (follower == handle_) return;
  call("precede", [&] {
    stream_.forbid_capture();
    stream_.events().make_wait(follower, stream_.record());
  });
}

}  // namespace transom::detail::gpu
