#pragma once

#include <transom/area/detail/doorbell.hpp>
#include <transom/export.hpp>

#include <chrono>

namespace transom::detail {

/// Paces a wait, by who else wants the core (see Contention):
///
/// - Nobody: it spins, and after a while yields now and again to find out whether that still holds.
/// - Threads that soon give the core back, such as other waiting ranks: it yields at every turn.
/// - A busy thread: it spins, and then sleeps, because the scheduler favours a thread that wakes
///   over one that has yielded. Each sleep is short, as MPI's traffic wakes nobody.
class TRANSOM_EXPORT Backoff {
 public:
  Backoff() = default;

  /// If ranks outnumber processors, a wait that has a bell and no requests to serve never spins,
  /// and any other never sleeps.
  explicit Backoff(bool is_oversubscribed) noexcept : is_oversubscribed_(is_oversubscribed) {}

  /// Pauses for one turn of a wait that only loads and stores will end. Returns whether it is time
  /// to poll MPI, which costs too much to do at every turn. A ring of `bell` ends a sleep early,
  /// provided that the caller tests its condition between any two turns.
  [[nodiscard]] bool pause(Doorbell* bell = nullptr) noexcept {
    if (turns_++ % 64 == 0 || stage_ != Stage::spinning) return take_turn(bell, false);
    relax();
    return false;
  }

  /// Pauses for one turn of a wait that polls MPI at every turn.
  void pause_after_mpi(Doorbell* bell = nullptr) noexcept {
    if (turns_++ % 4 == 0 || stage_ != Stage::spinning) static_cast<void>(take_turn(bell, true));
  }

  /// Whether the last turn yielded or slept, and had the time to poll MPI.
  [[nodiscard]] bool is_yielding() const noexcept { return stage_ == Stage::yielding; }

  /// Whether another thread has been waiting for this one's core lately.
  [[nodiscard]] static bool is_core_contested() noexcept;

  /// Tells the processor that this thread is spinning.
  static void relax() noexcept {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// A hurried turn yields, sleeps or arms the bell, and does nothing else.
  enum class Stage : unsigned char { spinning, hurried, yielding };

  [[nodiscard]] bool take_turn(Doorbell* bell, bool polls_mpi) noexcept;

  /// Returns whether the yield was slow.
  [[nodiscard]] bool yield(Clock::time_point now, bool spins) noexcept;
  void sleep(Doorbell* bell) noexcept;

  unsigned turns_ = 0;
  Stage stage_ = Stage::spinning;
  bool is_oversubscribed_ = false;
  bool has_slept_ = false;
  Doorbell* armed_ = nullptr;
  Doorbell::Ticket ticket_ = 0;
  Clock::time_point spin_until_;
};

}  // namespace transom::detail
