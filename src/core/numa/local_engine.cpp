#include "core/copy/copy.hpp"
#include "core/numa/copy_thread_pool.hpp"
#include "core/numa/topology.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"

#include <transom/dma/local_engine.hpp>
#include <transom/error.hpp>

#include <algorithm>

namespace transom {
namespace {

/// Below this, waking a worker takes longer than the copy.
constexpr std::size_t smallest_handed_over = 64 * detail::kib;

std::size_t count_workers(const LocalEngineOptions& options) {
  constexpr std::size_t most = 1024;
  if (options.workers == 0U || options.workers > most) {
    throw InvalidArgument(detail::concat("a local engine takes 1 to ", most, " workers, not ",
                                         detail::as_given(*options.workers)));
  }
  const auto topology = detail::Topology::shared();
  const std::size_t others =
      topology->other_cores(topology->process_binding(), detail::current_processor()).size();
  return options.workers.value_or(std::clamp<std::size_t>(others, 1, 4));
}

}  // namespace

LocalEngine::LocalEngine(const LocalEngineOptions& options)
    : crew_(std::make_shared<detail::Crew>(count_workers(options))) {
  static_cast<void>(detail::kernels());  // so that a bad setting throws here, and not in a worker
  detail::trace::start();
  detail::Tracker::list(crew_);
}

LocalEngine& LocalEngine::operator=(LocalEngine&& other) noexcept {
  LocalEngine old(std::move(other));
  std::swap(crew_, old.crew_);
  return *this;
}

LocalEngine::~LocalEngine() {
  if (crew_) crew_->flush();
}

void LocalEngine::flush() {
  const detail::trace::Span span("flush");
  crew().flush();
}

std::size_t LocalEngine::workers() const { return crew().size(); }

Request LocalEngine::submit(const detail::Region& to, const detail::Region& from) {
  const detail::trace::Span span("copy", [&] { return detail::trace::copy_of(to); });
  detail::Crew& hands = crew();
  detail::require_on_host("copy", "destination", to.place);
  detail::require_on_host("copy", "source", from.place);
  const detail::CopyPlan plan("copy", to, from);
  // A window's area could be closed under a worker.
  const bool names_window = to.place.owner != nullptr || from.place.owner != nullptr;
  // Two workers could each write a part of an element whose index is repeated.
  const bool could_tear = to.indices && to.element_size > sizeof(std::uint64_t);
  if (plan.bytes() >= smallest_handed_over && !names_window && !could_tear &&
      !detail::may_overlap(plan)) {
    return hands.request(0, hands.add(plan));
  }
  detail::copy(plan);
  return {};
}

detail::Crew& LocalEngine::crew() const {
  if (!crew_) detail::throw_empty("engine");
  return *crew_;
}

}  // namespace transom
