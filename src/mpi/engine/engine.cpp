#include "core/util/trace.hpp"
#include "mpi/engine/check/checked_engine.hpp"
#include "mpi/engine/engine_impl.hpp"

#include <transom/dma/engine.hpp>

#include <utility>

namespace transom {
namespace {

/// No view matches it. A moved-from engine has it, and so has one whose every call is to be seen.
constexpr detail::AreaBase no_area{.open = false};

const detail::AreaBase* inline_area(const detail::AreaImpl& area) {
  return detail::trace::is_on || area.detector() != nullptr ? &no_area : &area;
}

/// An error that the application may catch can unwind through the memory of unfinished requests.
template <class Body>
auto guarded(detail::EngineImpl& engine, Body body) {
  try {
    return body(engine);
  } catch (const Error& error) {
    if (detail::leaves_requests_sound(error)) engine.give_back_memory();
    throw;
  }
}

/// Calls `body` with the engine, or in the checked mode with what stands in front of it.
template <class Body>
auto dispatch(detail::EngineImpl& engine, const detail::Call& call, Body body) {
  if (detail::checking::CheckedEngine* const checked = engine.checked()) [[unlikely]] {
    return checked->run_call(call, [&] { return body(*checked); });
  }
  return guarded(engine, body);
}

}  // namespace

using detail::Call;
using detail::ViewDescriptor;
using detail::trace::copy_of;
using detail::trace::Span;
using detail::trace::TraceArgs;

Engine::Engine(const WindowArea& area)
    : area_base_(inline_area(*detail::Access::inside(area))),
      state_(std::make_unique<detail::EngineImpl>(detail::Access::inside(area))) {}

Engine::Engine(Engine&& other) noexcept
    : area_base_(std::exchange(other.area_base_, &no_area)),
      cursor_(std::exchange(other.cursor_, nullptr)),
      only_direct_(other.only_direct_),
      state_(std::move(other.state_)) {}

Engine& Engine::operator=(Engine&& other) noexcept {
  area_base_ = std::exchange(other.area_base_, &no_area);
  cursor_ = std::exchange(other.cursor_, nullptr);
  only_direct_ = other.only_direct_;
  state_ = std::move(other.state_);
  return *this;
}

Engine::~Engine() = default;

template <class Describe, class Issue>
auto Engine::with_state(const Call& call, Describe describe, Issue issue) {
  const Span span(call.operation, describe);
  detail::EngineImpl& engine = state(call.operation);
  if (area_base_ == &no_area) [[unlikely]] {
    return dispatch(engine, call, issue);
  }
  only_direct_ = false;  // in case it throws halfway
  const auto result = guarded(engine, issue);
  cursor_ = engine.cursor();
  only_direct_ = engine.is_only_direct();
  return result;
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
  dispatch(state("wait"), {"wait"}, [&](auto& engine) { engine.wait(signal, count); });
}

bool Engine::test(const Signal& signal, std::uint64_t count) {
  return dispatch(state("test"), {"test"},
                  [&](auto& engine) { return engine.test(signal, count); });
}

void Engine::flush_routes() {
  const Span span("flush");
  dispatch(state("flush"), {"flush"}, [](auto& engine) { engine.flush(); });
}

void Engine::fence() {
  const Span span("fence");
  dispatch(state("fence"), {"fence"}, [](auto& engine) { engine.fence(); });
}

void Engine::progress() {
  dispatch(state("progress"), {"progress"}, [](auto& engine) { engine.progress(); });
}

MPI_Status Engine::wait(MPI_Request& request) {
  const Span span("wait for MPI");
  return dispatch(state("wait"), {"wait"}, [&](auto& engine) {
    engine.progress();
    return engine.wait(request);
  });
}

Request Engine::submit(Verb verb, const ViewDescriptor& to, const ViewDescriptor& from,
                       const Signal* signal, CallSite where) {
  return with_state(
      {name_of(verb), where}, [&] { return copy_of(verb == Verb::get ? from : to); },
      [&](auto& engine) { return engine.copy(verb, to, from, signal); });
}

Request Engine::submit(Verb verb, const detail::Run& run, const Signal* signal, CallSite where) {
  return with_state(
      {name_of(verb), where},
      [&] { return copy_of(verb == Verb::get ? run.from : run.to, run.count * run.element_size); },
      [&](auto& engine) { return engine.copy(verb, run, signal); });
}

Request Engine::combine(const Call& call, const ViewDescriptor& to, const ViewDescriptor& from,
                        detail::DataType type, Op op) {
  return with_state(
      call, [&] { return copy_of(to); },
      [&](auto& engine) { return engine.accumulate(to, from, type, op); });
}

Request Engine::combine(const Call& call, const detail::Run& run, detail::DataType type, Op op) {
  return with_state(
      call, [&] { return copy_of(run.to, run.count * run.element_size); },
      [&](auto& engine) { return engine.accumulate(run, type, op); });
}

std::uint64_t Engine::fetch_and_update(const detail::GlobalPtr& target, std::size_t count,
                                       const detail::AtomicOp& how, CallSite where) {
  const char* const operation = how.expected ? "compare_exchange" : "fetch_add";
  return with_state(
      {operation, where}, [&] { return copy_of(target, size_of(how.type)); },
      [&](auto& engine) { return engine.update(target, count, how); });
}

detail::EngineImpl& Engine::state(const char* operation) const {
  if (!state_) detail::throw_empty("engine");
  state_->require_open(operation);
  detail::make_progress();
  return *state_;
}

}  // namespace transom
