#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <utility>

namespace transom::detail {

/// Picks the calls that make progress, among calls that may be nanoseconds or seconds apart. The
/// clock costs more than many of those, so it is read only every few. The gaps are random, as a
/// fixed one could always end where the application holds a lock that a peer is asking for.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  /// Reads the clock, and sets `calls_left` to the number of calls until it should be read again.
  [[nodiscard]] bool is_due(std::uint32_t& calls_left) noexcept {
    using namespace std::chrono_literals;
    const Clock::time_point now = Clock::now();
    elapsed_ = now - std::exchange(last_read_, now);
    longest_gap_ = elapsed_ > 1ms              ? 2
                   : elapsed_ > between_reads_ ? std::max(longest_gap_ / 2, 2U)
                                               : std::min(longest_gap_ * 2, 512U);
    calls_left = 1 + static_cast<std::uint32_t>(random_() % longest_gap_);
    return now >= due_;
  }

  /// The time between the last two calls of `is_due`.
  [[nodiscard]] Clock::duration elapsed() const noexcept { return elapsed_; }

  void rest(Clock::time_point from, Clock::duration length) noexcept {
    due_ = from + length;
    between_reads_ = std::max(shortest_between_reads, length / 4);
  }

 private:
  static constexpr Clock::duration shortest_between_reads = std::chrono::microseconds(10);

  Clock::duration between_reads_ = shortest_between_reads;
  std::uint32_t longest_gap_ = 2;
  std::minstd_rand random_;
  Clock::time_point last_read_;
  Clock::duration elapsed_{};
  Clock::time_point due_;
};

}  // namespace transom::detail
