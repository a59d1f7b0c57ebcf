#include "mpi/progress.hpp"

#include "mpi/abandonment.hpp"
#include "mpi/failure.hpp"
#include "mpi/progress_hook.hpp"

#include <transom/dma/detail/chores.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <random>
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

/// Picks the calls that serve, among those that need not wait: about one in 50 µs, without reading
/// the clock at the others. The gaps are random, as a fixed one could always end where the
/// application holds a lock that a peer is asking for.
class Pacer {
 public:
  [[nodiscard]] bool is_due() noexcept { return --calls_left_ == 0; }

  void restart() noexcept {
    using namespace std::chrono_literals;
    const auto now = std::chrono::steady_clock::now();
    const auto elapsed = now - std::exchange(started_, now);
    longest_gap_ = elapsed > 1ms    ? 2
                   : elapsed > 50us ? std::max(longest_gap_ / 2, 2U)
                                    : std::min(longest_gap_ * 2, 512U);
    calls_left_ = 1 + static_cast<unsigned>(random_() % longest_gap_);
  }

 private:
  unsigned calls_left_ = 1;
  unsigned longest_gap_ = 2;
  std::chrono::steady_clock::time_point started_;
  std::minstd_rand random_;
};

std::mutex chore_mutex;
std::size_t chore_count = 0;
std::atomic<bool> all_threads_do_chores = false;
thread_local bool does_chores = false;

void do_chores() {
  if (!may_do_chores()) return;
  Abandonment::poll_if_due();
  thread_local Pacer pacer;
  if (!pacer.is_due()) return;
  pacer.restart();
  for (int polls = 0; polls < 64 && serve_all() == Served::something;) ++polls;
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
