/// \file
/// What ranks vote with. A ballot is a struct of 64-bit words, and its outcome is the largest value
/// of each word over all ranks; these types phrase other questions that way.
#pragma once

#include <cstdint>

namespace transom::detail {

/// The least and the greatest of the values given. A default-constructed one abstains.
class Spread {
 public:
  Spread() = default;
  explicit Spread(std::uint64_t value) noexcept : Spread(value, value) {}
  Spread(std::uint64_t least, std::uint64_t most) noexcept : not_least_(~least), most_(most) {}

  [[nodiscard]] std::uint64_t least() const noexcept { return ~not_least_; }
  [[nodiscard]] std::uint64_t most() const noexcept { return most_; }
  [[nodiscard]] bool empty() const noexcept { return least() > most(); }
  [[nodiscard]] bool unanimous() const noexcept { return least() == most(); }

 private:
  std::uint64_t not_least_ = 0;
  std::uint64_t most_ = 0;
};

/// Whether all ranks gave the same small value, and if not, two that did not.
class Consensus {
 public:
  struct Voice {
    std::uint32_t value;
    int rank;
  };

  Consensus() = default;
  Consensus(std::uint32_t value, int rank) noexcept
      : spread_(std::uint64_t{value} << 32U | static_cast<std::uint32_t>(rank)) {}

  [[nodiscard]] Voice least() const noexcept { return voice(spread_.least()); }
  [[nodiscard]] Voice most() const noexcept { return voice(spread_.most()); }
  [[nodiscard]] bool unanimous() const noexcept { return least().value == most().value; }

 private:
  static Voice voice(std::uint64_t word) noexcept {
    return {static_cast<std::uint32_t>(word >> 32U), static_cast<int>(word & UINT32_MAX)};
  }

  Spread spread_;
};

/// Whether any rank objects, and one that does.
class Objection {
 public:
  Objection() = default;
  Objection(bool objects, int rank) noexcept
      : word_(objects ? static_cast<std::uint64_t>(rank) + 1 : 0) {}

  explicit operator bool() const noexcept { return word_ != 0; }
  [[nodiscard]] int rank() const noexcept { return static_cast<int>(word_ - 1); }

 private:
  std::uint64_t word_ = 0;
};

}  // namespace transom::detail
