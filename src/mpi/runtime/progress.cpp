#include "mpi/runtime/progress.hpp"

#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/pacer.hpp"
#include "mpi/runtime/progress_hook.hpp"

#include <transom/dma/detail/progress.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

namespace transom::detail {
namespace {

struct ProgressList {
  std::shared_mutex mutex;
  std::vector<ProgressSource*> sources;
  std::atomic<std::size_t> count = 0;
  std::atomic<int> editors = 0;  // pollers give way to these, which would otherwise starve

  template <class Edit>
  void change(Edit edit) {
    ++editors;
    const std::scoped_lock lock(mutex);
    --editors;
    edit(sources);
    count = sources.size();
  }
};

/// Never destroyed, as a progress thread may outlive `main`.
ProgressList& progress_list() {
  static auto* const instance = new ProgressList;
  return *instance;
}

TRANSOM_STATIC_TLS thread_local ProgressSource* prioritized = nullptr;

std::mutex demand_mutex;
std::size_t demand_count = 0;
std::size_t urgent_count = 0;
std::atomic<void (*)()> urgent_step = nullptr;
std::atomic<bool> all_threads_progress = false;
thread_local bool has_built_area = false;

/// Whether a wait has polled since `progress_if_due` last ran.
TRANSOM_STATIC_TLS thread_local bool has_wait_polled = false;

constexpr Pacer::Clock::duration shortest_rest = std::chrono::microseconds(50);
constexpr Pacer::Clock::duration longest_rest = std::chrono::microseconds(400);

/// The pause after progress. Polls that find nothing should take only a fifth of a percent of the
/// time, and over TCP each takes microseconds.
Pacer::Clock::duration rest_after(Pacer::Clock::duration empty_poll) {
  return std::clamp(500 * empty_poll, shortest_rest, longest_rest);
}

void progress_if_due() {
  thread_local Pacer pacer;
  const bool is_due = pacer.is_due(calls_until_progress);
  if (!may_progress()) return;
  if (const auto urgent = urgent_step.load()) {
    // The next calls may be the only ones for a long time. The gap stays random; see Pacer.
    calls_until_progress = 2 - calls_until_progress % 2;
    if (is_due) urgent();
  }
  const bool has_just_polled =
      std::exchange(has_wait_polled, false) && pacer.elapsed() < longest_rest;
  if (!is_due) return;
  const Pacer::Clock::time_point start = Pacer::Clock::now();
  if (has_just_polled) return pacer.rest(start, shortest_rest);
  int found = 0;
  while (found < 64 && progress_all() == ProgressResult::something) ++found;
  const Pacer::Clock::time_point end = Pacer::Clock::now();
  pacer.rest(end, rest_after(found == 0 ? end - start : Pacer::Clock::duration()));
}

}  // namespace

ProgressDemand::ProgressDemand(void (*urgent)()) : is_urgent_(urgent != nullptr) {
  const std::scoped_lock lock(demand_mutex);
  if (demand_count++ == 0) progress_step = progress_if_due;
  if (!is_urgent_) return;
  ++urgent_count;
  urgent_step = urgent;
  calls_until_progress = 1;
}

ProgressDemand::~ProgressDemand() {
  const std::scoped_lock lock(demand_mutex);
  if (--demand_count == 0) progress_step = nullptr;
  if (is_urgent_ && --urgent_count == 0) urgent_step = nullptr;
}

void postpone_progress() noexcept {
  if (urgent_step.load(std::memory_order_relaxed) != nullptr) return;
  has_wait_polled = true;
  if (calls_until_progress < 4) calls_until_progress += 4;
}

void allow_progress(bool on_any_thread) noexcept {
  has_built_area = true;
  if (on_any_thread) all_threads_progress = true;
}

bool may_progress() noexcept {
  return has_built_area || all_threads_progress.load(std::memory_order_relaxed);
}

ProgressRegistration::ProgressRegistration(ProgressSource& progress_source)
    : source_(progress_source) {
  or_end_job("other ranks cannot be served", progress_hook::install);
  progress_list().change([&](auto& sources) { sources.push_back(&source_); });
}

ProgressRegistration::~ProgressRegistration() {
  progress_list().change([&](auto& sources) { std::erase(sources, &source_); });
}

ScopedProgressPriority::ScopedProgressPriority(ProgressSource& progress_source) noexcept
    : previous_(std::exchange(prioritized, &progress_source)) {}

ScopedProgressPriority::~ScopedProgressPriority() { prioritized = previous_; }

ProgressSource* ScopedProgressPriority::current() noexcept { return prioritized; }

std::size_t source_count() noexcept { return progress_list().count; }

ProgressResult progress_all(Poller poller) {
  ProgressList& all = progress_list();
  ProgressResult most = ProgressResult::not_polled;
  if (all.count == 0 || all.editors != 0) return most;
  const std::shared_lock lock(all.mutex, std::try_to_lock);
  if (!lock) return most;
  if (poller == Poller::progress_thread)
    std::ranges::for_each(all.sources, &ProgressSource::prepare_thread);
  for (ProgressSource* const one : all.sources) most = std::max(most, one->progress(1));
  return most;
}

}  // namespace transom::detail
