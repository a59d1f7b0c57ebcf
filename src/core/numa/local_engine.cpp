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
constexpr std::size_t smallest_background_copy = 64 * detail::kib;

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
    : threads_(std::make_shared<detail::CopyThreadPool>(count_workers(options))) {
  static_cast<void>(detail::kernels());  // so that a bad setting throws here, and not in a worker
  detail::trace::start();
  detail::CompletionSource::publish(threads_);
}

LocalEngine& LocalEngine::operator=(LocalEngine&& other) noexcept {
  LocalEngine old(std::move(other));
  std::swap(threads_, old.threads_);
  return *this;
}

LocalEngine::~LocalEngine() {
  if (threads_) threads_->flush();
}

void LocalEngine::flush() {
  const detail::trace::Span span("flush");
  threads().flush();
}

std::size_t LocalEngine::workers() const { return threads().size(); }

Request LocalEngine::submit(const detail::Transfer& transfer) {
  const detail::ViewDescriptor& to = transfer.to;
  const detail::ViewDescriptor& from = transfer.from;
  const detail::trace::Span span("copy", [&] { return detail::trace::copy_of(to); });
  detail::CopyThreadPool& pool = threads();
  detail::require_on_host("copy", "destination", to.ptr);
  detail::require_on_host("copy", "source", from.ptr);
  const detail::CopyPlan plan("copy", to, from);
  // A WindowArea could be closed while a worker is copying its buffer.
  const bool names_window = to.ptr.buffer != nullptr || from.ptr.buffer != nullptr;
  // Two workers could each write a part of an element whose index is repeated.
  const bool could_tear = to.indices && to.element_size > sizeof(std::uint64_t);
  if (plan.bytes() >= smallest_background_copy && !names_window && !could_tear &&
      !detail::may_overlap(plan)) {
    return pool.request(0, pool.add(plan));
  }
  detail::copy(plan);
  return {};
}

detail::CopyThreadPool& LocalEngine::threads() const {
  if (!threads_) detail::throw_empty("engine");
  return *threads_;
}

}  // namespace transom
