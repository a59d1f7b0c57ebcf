/// \file
/// Operands of `allreduce_max`, which takes a struct of 64-bit words and returns the maximum of
/// each word over all ranks. These types express other reductions as such maxima.
#pragma once

#include <algorithm>
#include <cstdint>

namespace transom::detail {

/// The least and the greatest of the values given. A default-constructed one gives no value.
class MinMax {
 public:
  MinMax() = default;
  explicit MinMax(std::uint64_t value) noexcept : MinMax(value, value) {}
  MinMax(std::uint64_t least, std::uint64_t most) noexcept : not_least_(~least), most_(most) {}

  void add(std::uint64_t value) noexcept {
    not_least_ = std::max(not_least_, ~value);
    most_ = std::max(most_, value);
  }

  [[nodiscard]] std::uint64_t least() const noexcept { return ~not_least_; }
  [[nodiscard]] std::uint64_t most() const noexcept { return most_; }
  [[nodiscard]] bool empty() const noexcept { return least() > most(); }
  [[nodiscard]] bool all_equal() const noexcept { return least() == most(); }

 private:
  std::uint64_t not_least_ = 0;
  std::uint64_t most_ = 0;
};

/// Whether all ranks gave the same 32-bit value, and if not, two ranks that differ.
class AllEqual {
 public:
  struct ValueAndRank {
    std::uint32_t value;
    int rank;
  };

  AllEqual() = default;
  AllEqual(std::uint32_t value, int rank) noexcept
      : range_(std::uint64_t{value} << 32U | static_cast<std::uint32_t>(rank)) {}

  [[nodiscard]] ValueAndRank least() const noexcept { return unpack(range_.least()); }
  [[nodiscard]] ValueAndRank most() const noexcept { return unpack(range_.most()); }
  [[nodiscard]] bool all_equal() const noexcept { return least().value == most().value; }

 private:
  static ValueAndRank unpack(std::uint64_t word) noexcept {
    return {static_cast<std::uint32_t>(word >> 32U), static_cast<int>(word & UINT32_MAX)};
  }

  MinMax range_;
};

/// Whether a condition is true on any rank, and the highest such rank.
class AnyRank {
 public:
  AnyRank() = default;
  AnyRank(bool is_true, int rank) noexcept
      : word_(is_true ? static_cast<std::uint64_t>(rank) + 1 : 0) {}

  explicit operator bool() const noexcept { return word_ != 0; }
  [[nodiscard]] int rank() const noexcept { return static_cast<int>(word_ - 1); }

 private:
  std::uint64_t word_ = 0;
};

}  // namespace transom::detail
