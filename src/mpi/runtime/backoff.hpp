#pragma once

#include <transom/export.hpp>

#include <chrono>

namespace transom::detail {

/// Paces a wait: it spins briefly, and then yields the core now and again. A yield costs
/// microseconds even if nothing else runs, so it comes at every turn only where something does.
class TRANSOM_EXPORT Backoff {
 public:
  /// Lets a moment pass. Returns whether it is also time to drive MPI, which costs too much to do
  /// at every turn of a wait that only loads and stores will end.
  [[nodiscard]] bool pause() noexcept {
    if (++turns_ % 64 != 0 && !yielding_) {
      relax();
      return false;
    }
    yield_if_due();
    return true;
  }

  /// Lets a moment pass in a wait that drives MPI at every turn.
  void pause_after_mpi() noexcept {
    if (++turns_ % 4 == 0 || yielding_) yield_if_due();
  }

  /// Whether the last turn yielded.
  [[nodiscard]] bool is_yielding() const noexcept { return yielding_; }

  /// Whether another thread has been waiting for this one's core lately.
  [[nodiscard]] static bool is_core_contested() noexcept;

 private:
  static void relax() noexcept {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  void yield_if_due() noexcept;

  unsigned turns_ = 0;
  bool yielding_ = false;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace transom::detail
