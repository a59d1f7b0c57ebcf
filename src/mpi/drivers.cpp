#include "mpi/drivers.hpp"

#include <algorithm>

namespace transom::detail {

Drivers::Seat::Seat(Drivers& drivers) : drivers_(drivers) {
  const std::scoped_lock lock(drivers_.mutex_);
  drivers_.seats_.push_back(this);
}

Drivers::Seat::~Seat() {
  const std::scoped_lock lock(drivers_.mutex_);
  std::erase(drivers_.seats_, this);
}

void Drivers::list_into(std::vector<ThreadId>& threads) const {
  const std::scoped_lock lock(mutex_);
  for (const Seat* seat : seats_) threads.push_back(seat->thread_.load(std::memory_order_relaxed));
}

/// An engine that nobody waits in may have been handed on unseen, so then any running thread
/// counts.
bool may_others_drive(std::span<const ThreadId> drivers, std::span<const ThreadId> stuck) {
  const auto is_stuck = [&](ThreadId id) { return std::ranges::count(stuck, id) != 0; };
  if (drivers.size() <= stuck.size() && std::ranges::all_of(drivers, is_stuck)) return false;
  const auto threads = list_threads();
  return !threads || std::ranges::any_of(*threads, [&](const ListedThread& thread) {
    return !is_stuck(thread.id) &&
           (thread.is_running || std::ranges::count(drivers, thread.id) != 0);
  });
}

}  // namespace transom::detail
