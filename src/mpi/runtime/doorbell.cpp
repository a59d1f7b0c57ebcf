#include <transom/area/detail/doorbell.hpp>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace transom::detail {

Doorbell::Ticket Doorbell::arm() noexcept {
  const Ticket ticket = state_.fetch_or(1U) | 1U;
  fence();
  return ticket;
}

/// If the system refuses the futex, this returns at once, and the caller's wait only spins.
void Doorbell::sleep(Ticket ticket, std::chrono::nanoseconds limit) noexcept {
  const timespec time{limit.count() / std::nano::den, limit.count() % std::nano::den};
  static_cast<void>(syscall(SYS_futex, &state_, FUTEX_WAIT, ticket, &time));
}

void Doorbell::wake(Ticket seen) noexcept {
  if (!state_.compare_exchange_strong(seen, seen + 1)) return;  // another ring has come first
  static_cast<void>(syscall(SYS_futex, &state_, FUTEX_WAKE, INT_MAX));
}

}  // namespace transom::detail
