#include "cuda/engine/stream_engine_impl.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/trace.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr const char* building = "a stream engine";

StreamContext& borrow_queue(DeviceContext& context, cudaStream_t stream) {
  return *context.env.guard([&] {
    require_stream_of(context.env.device, stream, building);
    return &context.queues.borrow(stream);
  });
}

}  // namespace

StreamEngineImpl::StreamEngineImpl(std::shared_ptr<AreaImpl> host,
                                   std::shared_ptr<DeviceAreaImpl> area, cudaStream_t stream)
    : host_(std::move(host)),
      area_(std::move(area)),
      context_(area_->context(building)),
      stream_(stream),
      queue_(borrow_queue(context_, stream)),
      channel_(area_->channel_for(queue_)) {}

StreamEngineImpl::StreamEngineImpl(const StreamEngineImpl& model, InternalTag /*kind*/)
    : host_(model.host_),
      area_(model.area_),
      context_(model.context_),
      stream_(model.stream_),
      thread_(model.thread_),
      queue_(borrow_queue(context_, stream_)),
      channel_(area_->channel_for(queue_)) {}

StreamEngineImpl::~StreamEngineImpl() {
  if (!area_->open) return;
  try {
    if (!context_.env.errors.has_failed()) {
      context_.env.guard([&] {
        channel_.submit_pending_aside();
        queue_.await(queue_.events().latest());
        if (context_.env.team.may_enter_mpi()) channel_.wait_posted();
      });
    }
  } catch (const std::exception& error) {
    warn(error.what());
    context_.env.errors.fail_here(error.what());  // its stream may still touch its buffers
  }
  if (context_.env.errors.has_failed() && !queue_.drain_after_error())
    return;  // and so keeps its buffers
  channel_.release();
  context_.queues.give_back(queue_);
}

template <class Body>
auto StreamEngineImpl::call(const char* operation, Body&& body) {
  const Trace trace(operation);
  admit_caller(operation);
  context_.env.errors.check();
  try {
    return context_.env.guard([&] {
      require_no_capture(stream_, operation);
      queue_.rejoin();
      return body(OperandResolver(operation, *host_, *area_, context_));
    });
  } catch (const Error&) {
    if (context_.env.errors.has_failed())
      queue_.abandon_request();  // after whatever it has enqueued
    throw;
  }
}

void StreamEngineImpl::admit_caller(const char* operation) {
  static_cast<void>(area_->context(operation));
  int current = 0;  // if CUDA has failed, the call finds that out in a way that tells the others
  if (cudaGetDevice(&current) == cudaSuccess && current != area_->device()) {
    throw InvalidState(concat(operation, " was called on the wrong device: ", current,
                              " is current, but the area is on device ", area_->device()));
  }
  if (stream_ == cudaStreamPerThread && std::this_thread::get_id() != thread_) {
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
  return call(transfer.mode.name,
              [&](const OperandResolver& resolver) { return submit(resolver, transfer); });
}

MemoryType StreamEngineImpl::locate(const char* operation, const ViewDescriptor& view) {
  return call(operation, [&](const OperandResolver& resolver) {
    checks_.check_reachable(operation, view.ptr);
    return view.size() == 0 ? MemoryType::device : resolver.memory_type(view.ptr, bounds_of(view));
  });
}

void StreamEngineImpl::enqueue(const char* operation, BufferRefs&& refs,
                               const std::function<void(StreamContext&)>& copies) {
  call(operation, [&](const OperandResolver& /*resolver*/) {
    queue_.begin_request(std::move(refs));
    copies(queue_);
    queue_.end_request();
  });
}

Request StreamEngineImpl::submit(const OperandResolver& resolver, Transfer transfer) {
  const int rank = checks_.check(transfer);
  const SignalState* const signal =
      transfer.signal != nullptr ? &signal_on(transfer.mode.name, *transfer.signal, rank) : nullptr;
  const std::array sides{&transfer.to, &transfer.from};
  const Side remote = transfer.is_get() ? source : destination;
  const Side local = opposite(remote);
  for (const ViewDescriptor* side : sides) resolver.check_indices(side->indices);
  const std::optional<RemoteBufferId> staged = resolver.resolve(sides[remote]->ptr);
  if (staged || (signal != nullptr && channel_.signals_by_staging(rank)))
    context_.env.team.require_mpi(staged_request);

  const CopyPlan plan = plan_of(transfer, !staged);
  if (plan.bytes() == 0) {
    if (signal == nullptr) return {};
    channel_.signal(*signal, rank);
    return queue_.request(rank, queue_.record());
  }
  MemoryTypes ends{};
  ends[local] = transfer.mode.is_source_transient
                    ? MemoryType::transient
                    : resolver.memory_type(sides[local]->ptr, plan.bounds(local));
  if (!staged) ends[remote] = resolver.memory_type(sides[remote]->ptr, plan.bounds(remote));

  // Device buffers need no keeping: the area waits for the device before it reuses one.
  BufferRefs refs;
  for (const ViewDescriptor* side : sides) {
    if (!is_on_device(side->ptr)) refs.add(side->ptr.buffer);
  }
  return channel_.copy({plan, remote, rank, sides[remote]->ptr.buffer, staged, ends, signal},
                       std::move(refs));
}

void StreamEngineImpl::notify(int rank, const Signal& signal) {
  call("notify", [&](const OperandResolver& /*resolver*/) {
    const SignalState& signal_state = signal_on("notify", signal, rank);
    if (channel_.signals_by_staging(rank)) context_.env.team.require_mpi(staged_request);
    channel_.signal(signal_state, rank);
    queue_.record();
  });
}

void StreamEngineImpl::wait(const Signal& signal, std::uint64_t count) {
  call("wait", [&](const OperandResolver& /*resolver*/) {
    channel_.await(signal_on("wait", signal, host_->rank), count);
    channel_.wait_posted();
  });
}

bool StreamEngineImpl::test(const Signal& signal, std::uint64_t count) {
  return call("test", [&](const OperandResolver& /*resolver*/) {
    SignalState& signal_state = signal_on("test", signal, host_->rank);
    context_.env.team.progress();
    context_.env.errors.check();
    IpcEventSignals::Wait wait{count};
    return context_.ipc_signals.try_wait(queue_, signal_state, wait) && channel_.are_puts_posted();
  });
}

void StreamEngineImpl::fence() {
  const Trace trace("fence");
  admit_caller("fence");
  channel_.fence();
}

void StreamEngineImpl::flush() {
  call("flush", [&](const OperandResolver& /*resolver*/) {
    channel_.submit_pending();
    queue_.await(queue_.events().latest());
    channel_.complete_remote();
  });
}

void StreamEngineImpl::progress() {
  call("progress", [&](const OperandResolver& /*resolver*/) {
    channel_.submit_pending();
    context_.env.team.progress();
    channel_.wait_posted();
  });
}

void StreamEngineImpl::synchronize() {
  call("synchronize", [&](const OperandResolver& /*resolver*/) {
    channel_.submit_pending();
    context_.env.team.progress();
    context_.env.wait_until(
        channel_.poll_mode(), [&] { return is_idle(stream_); }, own_stream);
    queue_.await(queue_.events().latest());  // which lets go of the buffers
    channel_.wait_posted();
  });
}

}  // namespace transom::detail::gpu
