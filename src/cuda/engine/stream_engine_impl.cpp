#include "cuda/engine/stream_engine_impl.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/trace.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr const char* building = "a stream engine";

StreamContext& borrow_stream(DeviceContext& context, cudaStream_t handle) {
  return *context.env.guard([&] {
    require_stream_of(context.env.device, handle, building);
    return &context.streams.borrow(handle);
  });
}

void require_host_indices(const char* operation, const IndexList& indices) {
  const std::uintptr_t list = address_of(indices.data);
  if (list != 0 && examine({list, list + 1}).device >= 0) {
    throw InvalidArgument(concat(operation, " was given indices in device memory, where the host ",
                                 "cannot check them. Keep them in host memory, best pinned"));
  }
}

}  // namespace

StreamEngineImpl::StreamEngineImpl(std::shared_ptr<AreaImpl> host,
                                   std::shared_ptr<DeviceAreaImpl> area, cudaStream_t handle,
                                   std::thread::id thread)
    : host_(std::move(host)),
      area_(std::move(area)),
      context_(area_->context(building)),
      handle_(handle),
      thread_(thread),
      stream_(borrow_stream(context_, handle)),
      channel_(area_->channel_for(stream_)) {}

StreamEngineImpl::~StreamEngineImpl() {
  if (!area_->open) return;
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
  context_.env.errors.check();
  try {
    return context_.env.guard([&] {
      require_no_capture(handle_, operation);
      stream_.rejoin();
      return body();
    });
  } catch (const Error&) {
    if (context_.env.errors.has_failed()) stream_.abandon_request();
    throw;
  }
}

void StreamEngineImpl::check_caller(const char* operation) {
  area_->require_open(operation);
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

void StreamEngineImpl::enqueue(const char* operation, BufferRefs&& refs,
                               const std::function<void(StreamContext&)>& copies) {
  call(operation, [&] {
    stream_.begin_request(std::move(refs));
    copies(stream_);
    stream_.end_request();
  });
}

std::optional<RemoteBufferId> StreamEngineImpl::resolve(GlobalPtr& ptr) const {
  if (ptr.buffer == nullptr || ptr.local) return std::nullopt;
  if (ptr.buffer->area_base == host_.get()) {
    if (ptr.direct != nullptr) return std::nullopt;
    return RemoteBufferId{RemoteBufferId::host_window,
                          static_cast<const Allocation&>(*ptr.buffer).window->id()};
  }
  const auto& buffer = static_cast<const DeviceAllocation&>(*ptr.buffer);
  const auto node_rank = context_.env.team.node_rank_of(ptr.rank);
  if (!node_rank || buffer.block->mapped.empty()) return RemoteBufferId::of(buffer);
  ptr.address += buffer.block->mapped[*node_rank];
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
  for (const ViewDescriptor* side : sides) require_host_indices(operation, side->indices);
  const std::optional<RemoteBufferId> staged = resolve(sides[remote]->ptr);
  if (staged || (signal != nullptr && channel_.signals_by_staging(rank)))
    context_.env.team.require_mpi(staged_request);

  const CopyPlan plan = plan_of(transfer, !staged);
  if (plan.bytes() == 0) {
    if (signal == nullptr) return {};
    channel_.signal(*signal, rank);
    return stream_.request(rank, stream_.record());
  }
  MemoryTypes types{};
  types[local] = transfer.mode.is_source_transient
                     ? MemoryType::transient
                     : memory_type(operation, sides[local]->ptr, plan.bounds(local));
  if (!staged) types[remote] = memory_type(operation, sides[remote]->ptr, plan.bounds(remote));

  // Device buffers need no reference, because the area waits for the device before it reuses one.
  BufferRefs refs;
  for (const ViewDescriptor* side : sides) {
    if (!is_on_device(side->ptr)) refs.add(side->ptr.buffer);
  }
  return channel_.copy({plan, remote, rank, sides[remote]->ptr.buffer, staged, types, signal},
                       std::move(refs));
}

void StreamEngineImpl::notify(int rank, const Signal& signal) {
  call("notify", [&] {
    const SignalState& signal_state = signal_on("notify", signal, rank);
    if (channel_.signals_by_staging(rank)) context_.env.team.require_mpi(staged_request);
    channel_.signal(signal_state, rank);
    stream_.record();
  });
}

void StreamEngineImpl::wait(const Signal& signal, std::uint64_t count) {
  call("wait", [&] {
    channel_.await(signal_on("wait", signal, host_->rank), count);
    channel_.wait_posted();
  });
}

bool StreamEngineImpl::test(const Signal& signal, std::uint64_t count) {
  return call("test", [&] {
    SignalState& signal_state = signal_on("test", signal, host_->rank);
    context_.env.team.progress();
    context_.env.errors.check();
    IpcEventSignals::Wait wait{count};
    return context_.ipc_signals.try_wait(stream_, signal_state, wait) && channel_.are_puts_posted();
  });
}

void StreamEngineImpl::fence() {
  const Trace trace("fence");
  check_caller("fence");
  channel_.fence();
}

void StreamEngineImpl::flush() {
  call("flush", [&] {
    channel_.submit_pending();
    stream_.await(stream_.events().latest());
    channel_.complete_remote();
  });
}

void StreamEngineImpl::progress() {
  call("progress", [&] {
    channel_.submit_pending();
    context_.env.team.progress();
    channel_.wait_posted();
  });
}

void StreamEngineImpl::synchronize() {
  call("synchronize", [&] {
    channel_.submit_pending();
    context_.env.team.progress();
    context_.env.wait_until(
        channel_.poll_mode(), [&] { return is_idle(handle_); }, own_stream);
    stream_.await(stream_.events().latest());  // this releases the buffers
    channel_.wait_posted();
  });
}

Request StreamEngineImpl::record() {
  return call("record", [&] { return stream_.request(host_->rank, stream_.record()); });
}

void StreamEngineImpl::precede(cudaStream_t follower) {
  if (follower == handle_) return;
  call("precede", [&] { stream_.events().make_wait(follower, stream_.record()); });
}

}  // namespace transom::detail::gpu
