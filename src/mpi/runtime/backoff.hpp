#pragma once

#include <transom/export.hpp>

#include <chrono>

namespace transom::detail {

/// Paces a wait: it spins briefly, and then yields the core now and again. A yield costs
/// microseconds even on an idle core, so it yields at every turn only if the core is contested.
class TRANSOM_EXPORT Backoff {
 public:
  /// Pauses for one turn of a wait that only loads and stores will end. Returns whether it is time
  /// to poll MPI, which costs too much to do at every turn.
  [[nodiscard]] bool pause() noexcept {
    if (++turns_ % 64 != 0 && !yielding_) {
      relax();
      return false;
    }
    yield_if_due();
    return true;
  }

  /// Pauses for one turn of a wait that polls MPI at every turn.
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
