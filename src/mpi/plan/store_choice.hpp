#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace transom::detail::plan {

/// How a sender writes a message in shared memory.
enum Stores : std::uint8_t { cached, streaming };

/// Chooses between the two by timing both now and then. A cached store must first take its line
/// back from the core that read the previous message. That is quick if both share a cache.
/// Otherwise it takes several times as long as streaming past the caches, and the reader gains
/// nothing by it. Neither unbound ranks nor a virtual machine can say which is the case.
class StoreChoice {
 public:
  /// Calls `pack` with the Stores to use for that many bytes.
  template <class Pack>
  void run(std::size_t bytes, Pack pack) {
    const unsigned turn = runs_++ % period;
    if (turn < first_trial || turn >= first_trial + trials) return pack(chosen_);

    const Stores tried = turn < first_trial + trials / 2 ? cached : streaming;
    const auto start = std::chrono::steady_clock::now();
    pack(tried);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (turn == first_trial) best_.fill(std::numeric_limits<double>::max());
    best_[tried] = std::min(best_[tried], taken.count() / static_cast<double>(bytes));
    chosen_ = best_[streaming] < margin * best_[cached] ? streaming : cached;
  }

 private:
  static constexpr unsigned period = 128;
  static constexpr unsigned first_trial = 2;  // once both slots have been touched
  static constexpr unsigned trials = 4;
  static constexpr double margin = 0.85;

  unsigned runs_ = 0;
  Stores chosen_ = cached;
  std::array<double, 2> best_{};  // seconds a byte, by Stores
};

}  // namespace transom::detail::plan
