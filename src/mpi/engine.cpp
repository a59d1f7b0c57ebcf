#include "core/trace.hpp"
#include "mpi/engine_state.hpp"

#include <transom/dma/engine.hpp>

#include <utility>

namespace transom {
namespace {

/// No view matches it. A moved-from engine has it, and so has one whose every call is to be seen.
constexpr detail::Domain no_domain{.open = false};

}  // namespace

using detail::Region;
using detail::trace::copy_of;
using detail::trace::Span;
using detail::trace::Subject;

Engine::Engine(const WindowArea& area)
    : domain_(detail::trace::is_on ? &no_domain : detail::Access::inside(area).get()),
      state_(std::make_unique<detail::EngineState>(detail::Access::inside(area))) {}

Engine::Engine(Engine&& other) noexcept
    : domain_(std::exchange(other.domain_, &no_domain)),
      lane_(std::exchange(other.lane_, nullptr)),
      only_direct_(other.only_direct_),
      state_(std::move(other.state_)) {}

Engine& Engine::operator=(Engine&& other) noexcept {
  domain_ = std::exchange(other.domain_, &no_domain);
  lane_ = std::exchange(other.lane_, nullptr);
  only_direct_ = other.only_direct_;
  state_ = std::move(other.state_);
  return *this;
}

Engine::~Engine() = default;

void Engine::notify(int rank, const Signal& signal) {
  const Span span("notify", [&] { return Subject{.peer = rank}; });
  state("notify").notify(rank, signal);
}

void Engine::wait(const Signal& signal, std::uint64_t count) {
  const Span span("wait", [&] { return Subject{.count = count}; });
  state("wait").wait(signal, count);
}

bool Engine::test(const Signal& signal, std::uint64_t count) {
  return state("test").test(signal, count);
}

void Engine::flush() {
  const Span span("flush");
  state("flush").flush();
}

void Engine::fence() {
  const Span span("fence");
  state("fence").fence();
}

void Engine::progress() { state("progress").progress(); }

MPI_Status Engine::wait(MPI_Request& request) {
  const Span span("wait for MPI");
  return state("wait").wait(request);
}

template <class Describe, class Issue>
auto Engine::with_state(const char* operation, Describe describe, Issue issue) {
  const Span span(operation, describe);
  detail::EngineState& engine = state(operation);
  only_direct_ = false;  // in case it throws halfway
  Request request = issue(engine);
  if (domain_ != &no_domain) lane_ = engine.lane();
  only_direct_ = engine.is_only_direct();
  return request;
}

Request Engine::submit(Verb verb, const Region& to, const Region& from, const Signal* signal) {
  return with_state(
      name_of(verb), [&] { return copy_of(verb == Verb::get ? from : to); },
      [&](auto& engine) { return engine.copy(verb, to, from, signal); });
}

Request Engine::submit(Verb verb, const detail::Run& run, const Signal* signal) {
  return with_state(
      name_of(verb),
      [&] { return copy_of(verb == Verb::get ? run.from : run.to, run.count * run.element_size); },
      [&](auto& engine) { return engine.copy(verb, run, signal); });
}

Request Engine::combine(const Region& to, const Region& from, detail::Scalar scalar, Op op) {
  return with_state(
      "accumulate", [&] { return copy_of(to); },
      [&](auto& engine) { return engine.accumulate(to, from, scalar, op); });
}

Request Engine::combine(const detail::Run& run, detail::Scalar scalar, Op op) {
  return with_state(
      "accumulate", [&] { return copy_of(run.to, run.count * run.element_size); },
      [&](auto& engine) { return engine.accumulate(run, scalar, op); });
}

std::uint64_t Engine::fetch_and_update(const detail::Place& target, std::size_t count,
                                       const detail::Update& how) {
  const Span span(how.expected ? "compare_exchange" : "fetch_add",
                  [&] { return copy_of(target, size_of(how.scalar)); });
  return state("an atomic").update(target, count, how);
}

detail::EngineState& Engine::state(const char* operation) const {
  if (!state_) detail::throw_empty("engine");
  state_->require_open(operation);
  return *state_;
}

}  // namespace transom
