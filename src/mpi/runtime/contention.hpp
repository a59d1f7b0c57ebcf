#pragma once

#include <transom/export.hpp>

#include <algorithm>
#include <chrono>

namespace transom::detail {

/// What a thread's yields have shown about the other threads that want its core.
///
/// A yield comes back at once from a thread that is itself waiting, but a busy one keeps the core
/// for a whole time slice. The core then counts as busy, and waits do not yield it. Only a yield
/// can show that this is still right, so the verdict expires: after a time, or when too many waits
/// have had to sleep, as they do if the busy thread was the very rank that they wait for.
class TRANSOM_EXPORT Contention {
 public:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] static Contention& of_this_thread() noexcept;

  /// Whether another thread has run on the core lately.
  [[nodiscard]] bool is_shared() const noexcept { return is_shared_; }
  void set_shared(bool is_shared) noexcept { is_shared_ = is_shared; }

  /// Whether a yield is likely to lose the core for a time slice.
  [[nodiscard]] bool is_busy(Clock::time_point now) const noexcept {
    return credit_ > 0 && now < busy_until_;
  }

  /// Returns whether the yield was slow. Each slow one in a series makes the verdict last four
  /// times as long, so a daemon that runs once changes little.
  bool note_yield(Clock::time_point start, Clock::time_point end) noexcept {
    if (end - start < slow_yield) {
      fast_yields_ = std::min(fast_yields_ + 1, fast_yields_to_forget);
      return false;
    }
    weight_ = fast_yields_ == fast_yields_to_forget ? 1 : std::min(4 * weight_, most_weight);
    fast_yields_ = 0;
    credit_ = weight_;
    busy_until_ = end + std::chrono::milliseconds(weight_);
    return true;
  }

  /// A wait that ends while it spins earns credit, and one that has to sleep costs some.
  void note_spin() noexcept {
    if (credit_ > 0) credit_ = std::min(credit_ + spin_reward, most_weight);
  }
  void note_sleep(bool has_spun) noexcept { credit_ -= has_spun ? 4 * spin_reward : 1; }

 private:
  static constexpr auto slow_yield = std::chrono::milliseconds(1);
  static constexpr int fast_yields_to_forget = 32;
  static constexpr int most_weight = 256;
  static constexpr int spin_reward = 5;

  bool is_shared_ = false;
  int fast_yields_ = fast_yields_to_forget;  // in a row
  int weight_ = 0;                           // of the latest slow yield
  int credit_ = 0;
  Clock::time_point busy_until_;
};

}  // namespace transom::detail
