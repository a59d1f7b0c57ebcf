#include "core/util/trace.hpp"
#include "mpi/engine/check/checked_engine.hpp"
#include "mpi/engine/engine_impl.hpp"

#include <transom/dma/engine.hpp>

#include <utility>

namespace transom {
namespace {

/// No view matches this, so it turns the inline paths off: in a moved-from engine, and when every
/// call must be traced or checked.
constexpr detail::AreaBase no_area{.open = false};

/// Every call begins with this. It throws if the engine was moved from, or its area is closed.
[[gnu::always_inline]] inline detail::EngineImpl& usable(
    const std::unique_ptr<detail::EngineImpl>& engine, const char* operation) {
  if (!engine) detail::throw_empty("engine");
  static_cast<void>(engine->area()->context(operation));
  detail::make_progress();
  return *engine;
}

/// The same for a call that must see all earlier requests in their channels.
[[gnu::always_inline]] inline detail::EngineImpl& ready(
    const std::unique_ptr<detail::EngineImpl>& engine, const char* operation) {
  usable(engine, operation).submit_logged();
  return *engine;
}

/// Runs `body`. An error that the application may catch can unwind through the local memory of
/// unfinished requests, so the requests must first finish with that memory.
template <class Body>
auto guarded(detail::EngineImpl& engine, Body body) {
  try {
    return body(engine);
  } catch (const Error& error) {
    if (detail::leaves_requests_sound(error)) engine.wait_until_memory_unused();
    throw;
  }
}

}  // namespace

using detail::CallInfo;
using detail::trace::copy_of;
using detail::trace::Span;
using detail::trace::TraceArgs;

Engine::Engine(const WindowArea& area)
    : area_base_(detail::Access::inside(area).get()),
      state_(std::make_unique<detail::EngineImpl>(detail::Access::inside(area))),
      checked_(detail::checking::CheckedEngine::in_front_of(*state_)) {
  if (detail::trace::is_on || checked_) area_base_ = &no_area;
  lend_cursor();
}

Engine::Engine(Engine&& other) noexcept
    : area_base_(std::exchange(other.area_base_, &no_area)),
      only_direct_(other.only_direct_),
      state_(std::move(other.state_)),
      checked_(std::move(other.checked_)) {
  lend_cursor();
}

Engine& Engine::operator=(Engine&& other) noexcept {
  area_base_ = std::exchange(other.area_base_, &no_area);
  only_direct_ = other.only_direct_;
  checked_ = std::move(other.checked_);  // first, as it needs the state to retire
  state_ = std::move(other.state_);
  lend_cursor();
  return *this;
}

Engine::~Engine() = default;

void Engine::lend_cursor() noexcept {
  if (area_base_ != &no_area) state_->use_cursors(cursor_, updates_);
}

template <class Body>
auto Engine::dispatch(const CallInfo& call, Body body) {
  detail::EngineImpl& engine = usable(state_, call.name);
  if (checked_) [[unlikely]] {
    return checked_->run_call(call, [&] { return body(*checked_); });
  }
  engine.submit_logged();  // not before the checked mode has seen that this thread is alone
  return guarded(engine, body);
}

template <class Describe, class Issue>
auto Engine::with_state(const CallInfo& call, Describe describe, Issue issue) {
  const Span span(call.name, describe);
  if (area_base_ == &no_area) [[unlikely]] {
    return dispatch(call, issue);
  }
  only_direct_ = false;  // in case it throws halfway
  return guarded(ready(state_, call.name), [&](detail::EngineImpl& engine) {
    auto result = issue(engine);
    only_direct_ = engine.is_only_direct();
    return result;
  });
}

void Engine::notify(int rank, const Signal& signal) {
  with_state(
      {"notify"}, [&] { return TraceArgs{.peer = rank}; },
      [&](auto& engine) {
        engine.notify(rank, signal);
        return Request();
      });
}

void Engine::wait(const Signal& signal, std::uint64_t count) {
  const Span span("wait", [&] { return TraceArgs{.count = count}; });
  dispatch({"wait"}, [&](auto& engine) { engine.wait(signal, count); });
}

bool Engine::test(const Signal& signal, std::uint64_t count) {
  return dispatch({"test"}, [&](auto& engine) { return engine.test(signal, count); });
}

void Engine::flush_transports() {
  const Span span("flush");
  dispatch({"flush"}, [](auto& engine) { engine.flush(); });
  if (area_base_ != &no_area) only_direct_ = state_->is_only_direct();
}

void Engine::flush(int rank) {
  const Span span("flush", [&] { return TraceArgs{.peer = rank}; });
  dispatch({"flush"}, [&](auto& engine) { engine.flush(rank); });
}

void Engine::fence() {
  const Span span("fence");
  dispatch({"fence"}, [](auto& engine) { engine.fence(); });
}

void Engine::progress() {
  dispatch({"progress"}, [](auto& engine) { engine.progress(); });
}

MPI_Status Engine::wait(MPI_Request& request) {
  const Span span("wait for MPI");
  return dispatch({"wait"}, [&](auto& engine) {
    engine.progress();
    return engine.wait(request);
  });
}

Request Engine::submit(const detail::Transfer& transfer, CallSite where) {
  return with_state(
      {transfer.mode.name, where}, [&] { return copy_of(transfer.remote()); },
      [&](auto& engine) { return engine.submit(transfer); });
}

Request Engine::submit_update(const detail::Transfer& transfer, CallSite where) {
  if (area_base_ == &no_area) return submit(transfer, where);
  only_direct_ = false;
  return guarded(usable(state_, transfer.mode.name), [&](detail::EngineImpl& engine) {
    const Request request = engine.submit_update(transfer);
    only_direct_ = engine.is_only_direct();
    return request;
  });
}

void Engine::check(const detail::Transfer& transfer, CallSite where,
                   const std::function<void()>& more) {
  dispatch({transfer.mode.name, where}, [&](auto& engine) {
    engine.submit(transfer);
    more();
  });
}

Request Engine::submit(const detail::PlannedTransfer& transfer, CallSite where) {
  return with_state(
      {transfer.mode.name, where},
      [&] { return copy_of(transfer.sides[transfer.remote()], transfer.plan.bytes()); },
      [&](auto& engine) { return engine.start(transfer); });
}

Request Engine::join(std::vector<Request> parts) {
  if (!state_->groups) {
    state_->groups = std::make_shared<detail::RequestGroups>();
    detail::CompletionSource::publish(state_->groups);
    if (checked_) checked_->keep_alive(state_->groups);
  }
  return state_->groups->join(std::move(parts));
}

void Engine::reduce(const detail::ViewDescriptor& values, detail::Operation operation,
                    CallSite where) {
  const Span span("all_reduce",
                  [&] { return TraceArgs{.bytes = values.size() * values.element_size}; });
  dispatch({"all_reduce", where}, [&](auto& engine) { engine.all_reduce(values, operation); });
}

Request Engine::put_small(const detail::GlobalPtr& to, std::span<const std::byte> data,
                          const char* call) {
  if (cursor_.append(to, data)) return cursor_.request();
  only_direct_ = false;
  return guarded(ready(state_, call),
                 [&](detail::EngineImpl& engine) { return engine.put_small(to, data); });
}

[[gnu::flatten]] Request Engine::put_small_and_notify(const detail::GlobalPtr& to,
                                                      std::span<const std::byte> data,
                                                      const detail::SignalRef& signal,
                                                      const char* call) {
  only_direct_ = false;
  return guarded(ready(state_, call), [&](detail::EngineImpl& engine) {
    return engine.put_small_and_notify(to, data, signal);
  });
}

std::uint64_t Engine::fetch_and_update(const detail::GlobalPtr& target, std::size_t count,
                                       const detail::AtomicOp& how, CallSite where) {
  const char* const operation = how.expected ? "compare_exchange" : "fetch_add";
  return with_state(
      {operation, where}, [&] { return copy_of(target, size_of(how.type)); },
      [&](auto& engine) { return engine.update(target, count, how); });
}

const detail::EngineImpl& Engine::inside() const { return usable(state_, "a plan or a mailbox"); }

}  // namespace transom
