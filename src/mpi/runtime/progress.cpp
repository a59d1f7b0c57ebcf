#include "mpi/runtime/progress.hpp"

#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/pacer.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "mpi/sync/release_detector.hpp"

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

struct Roll {
  std::shared_mutex mutex;
  std::vector<Service*> services;
  std::atomic<std::size_t> count = 0;
  std::atomic<int> editors = 0;  // servers stand back for these, or spinning ones would starve them

  template <class Edit>
  void change(Edit edit) {
    ++editors;
    const std::scoped_lock lock(mutex);
    --editors;
    edit(services);
    count = services.size();
  }
};

/// Never destroyed, as a progress thread may outlive `main`.
Roll& roll() {
  static auto* const instance = new Roll;
  return *instance;
}

thread_local Service* favoured = nullptr;

std::mutex chore_mutex;
std::size_t chore_count = 0;
std::atomic<bool> all_threads_do_chores = false;
thread_local bool does_chores = false;

void do_chores() {
  thread_local Pacer pacer;
  const bool is_due = pacer.is_due(calls_until_chores);
  if (!may_do_chores()) return;
  if (Abandonment::is_any_pending()) {
    // The next calls may be the only ones for a long time. The gap stays random; see Pacer.
    calls_until_chores = 2 - calls_until_chores % 2;
    if (is_due) Abandonment::poll_all();
  }
  if (!is_due) return;
  for (int polls = 0; polls < 64 && serve_all() == Served::something;) ++polls;
  pacer.rest_until(Pacer::Clock::now() + std::chrono::microseconds(50));
}

}  // namespace

Chore::Chore() {
  const std::scoped_lock lock(chore_mutex);
  if (chore_count++ == 0) chores = do_chores;
}

Chore::~Chore() {
  const std::scoped_lock lock(chore_mutex);
  if (--chore_count == 0) chores = nullptr;
}

void allow_chores(bool on_any_thread) noexcept {
  does_chores = true;
  if (on_any_thread) all_threads_do_chores = true;
}

bool may_do_chores() noexcept {
  return does_chores || all_threads_do_chores.load(std::memory_order_relaxed);
}

Enrolment::Enrolment(Service& service) : service_(service) {
  or_end_job("other ranks cannot be served", progress_hook::install);
  roll().change([&](auto& services) { services.push_back(&service_); });
}

Enrolment::~Enrolment() {
  roll().change([&](auto& services) { std::erase(services, &service_); });
}

Favour::Favour(Service& service) noexcept : previous_(std::exchange(favoured, &service)) {}

Favour::~Favour() { favoured = previous_; }

Service* Favour::current() noexcept { return favoured; }

std::size_t service_count() noexcept { return roll().count; }

Served serve_all() {
  Roll& all = roll();
  Served most = Served::not_here;
  if (all.count == 0 || all.editors != 0) return most;
  const std::shared_lock lock(all.mutex, std::try_to_lock);
  if (!lock) return most;
  for (Service* service : all.services) most = std::max(most, service->serve(1));
  return most;
}

}  // namespace transom::detail
