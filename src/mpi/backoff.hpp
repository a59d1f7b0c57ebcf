#pragma once

namespace transom::detail {

/// Paces a wait: it spins briefly, and then yields the core at every turn.
class Backoff {
 public:
  /// Lets a moment pass. Returns whether it is also time to drive MPI, which costs too much to do
  /// at every turn of a wait that only loads and stores will end.
  [[nodiscard]] bool pause() noexcept {
    if (++turns_ % turns_between_checks != 0 && !yielding_) {
      relax();
      return false;
    }
    yield_if_due();
    return true;
  }

  /// Lets a moment pass in a wait that drives MPI at every turn, and so takes longer over each.
  void pause_after_mpi() noexcept {
    turns_ += turns_between_checks / 4;
    yield_if_due();
  }

 private:
  static constexpr unsigned turns_between_checks = 64;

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
};

}  // namespace transom::detail
