#include "core/util/trace.hpp"
#include "cuda/engine/stream_engine_impl.hpp"

#include <transom/dma/stream_engine.hpp>

namespace transom {

using detail::trace::copy_of;
using detail::trace::Span;
using detail::trace::TraceArgs;

StreamEngine::StreamEngine(const DeviceWindowArea& area, cudaStream_t stream,
                           detail::NullStream null)
    : state_(std::make_unique<detail::gpu::StreamEngineImpl>(
          detail::Access::inside(area).host, detail::Access::inside(area).state,
          detail::gpu::spelled_out(stream, null))) {}

StreamEngine::StreamEngine(StreamEngine&& other) noexcept = default;
StreamEngine& StreamEngine::operator=(StreamEngine&& other) noexcept = default;
StreamEngine::~StreamEngine() = default;

cudaStream_t StreamEngine::stream() const { return state().handle(); }

void StreamEngine::notify(int rank, const Signal& signal) {
  const Span span("stream notify", [&] { return TraceArgs{.peer = rank}; });
  state().notify(rank, signal);
}

void StreamEngine::wait(const Signal& signal, std::uint64_t count) {
  const Span span("stream wait", [&] { return TraceArgs{.count = count}; });
  state().wait(signal, count, detail::gpu::Count::total);
}

void StreamEngine::wait_next(const Signal& signal, std::uint64_t count) {
  const Span span("stream wait_next", [&] { return TraceArgs{.count = count}; });
  state().wait(signal, count, detail::gpu::Count::further);
}

bool StreamEngine::test(const Signal& signal, std::uint64_t count) {
  return state().test(signal, count);
}

void StreamEngine::fence() {
  const Span span("stream fence");
  state().fence();
}

void StreamEngine::flush() {
  const Span span("stream flush");
  state().flush();
}

void StreamEngine::progress() { state().progress(); }

void StreamEngine::synchronize() {
  const Span span("stream synchronize");
  state().synchronize();
}

Request StreamEngine::submit(const detail::Transfer& transfer) {
  const Span span(transfer.is_get()                      ? "stream get"
                  : transfer.mode.operation.is_replace() ? "stream put"
                                                         : "stream accumulate",
                  [&] { return copy_of(transfer.remote()); });
  return state().submit(transfer);
}

Request StreamEngine::copy_locally(const detail::Transfer& transfer) {
  const Span span("stream copy", [&] { return copy_of(transfer.to); });
  detail::require_local("copy", "destination", transfer.to.ptr);
  return state().submit(transfer);
}

std::uintptr_t StreamEngine::open_channel(const detail::ViewDescriptor& to, const Signal& signal,
                                          detail::gpu::SignalSender& sender,
                                          detail::gpu::SignalReceiver& receiver) {
  return state().open_channel(to, signal, sender, receiver);
}

Request StreamEngine::record() { return state().record(); }

void StreamEngine::precede(cudaStream_t follower) { state().precede(follower); }

detail::gpu::StreamEngineImpl& StreamEngine::state() const {
  if (!state_) detail::throw_empty("engine");
  return *state_;
}

}  // namespace transom
