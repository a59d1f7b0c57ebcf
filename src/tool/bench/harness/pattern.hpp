/// \file
/// What a pattern gives the runner.
#pragma once

#include "tool/bench/harness/sampling.hpp"
#include "tool/report/text.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace transom::bench {

class Fixture;

enum class Variant : std::uint8_t { transom, one_sided, two_sided, lower_bound, cuda_aware };

inline constexpr std::size_t variant_count = 5;

/// Those of one run, Transom first.
using Variants = std::array<Variant, 4>;

inline constexpr Variants host_variants{Variant::transom, Variant::one_sided, Variant::two_sided,
                                        Variant::lower_bound};
inline constexpr Variants device_variants{Variant::transom, Variant::two_sided, Variant::cuda_aware,
                                          Variant::lower_bound};

[[nodiscard]] constexpr std::string_view name_of(Variant variant) {
  constexpr std::array<std::string_view, variant_count> names{"Transom", "one-sided", "two-sided",
                                                              "floor", "CUDA-aware"};
  return names.at(static_cast<std::size_t>(variant));
}

/// The base of the benchmark's interfaces, whose objects own MPI resources and so are never copied.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// One pattern at one size, set up for all contenders. Its calls are collective over its stage.
class Case : public Interface {
 public:
  explicit Case(Fixture& fixture) noexcept : fixture_(fixture) {}

  /// Why a contender cannot run this case; empty if it can.
  [[nodiscard]] virtual std::string skip_reason(Variant /*variant*/) const { return {}; }

  /// Does the work `repeats` times, and checks every transfer. Returns the time that the first rank
  /// spent on it. Throws if anything arrived wrong.
  [[nodiscard]] virtual Seconds run(Variant variant, std::size_t repeats) = 0;

  /// How many of the pattern's units one repeat is: messages, puts or bytes.
  [[nodiscard]] virtual double units_per_repeat() const { return 1; }

 protected:
  Fixture& fixture_;
};

enum class Unit : std::uint8_t { microseconds, nanoseconds, gigabytes_per_second };

struct Size {
  std::size_t bytes = 0;
  std::size_t skew = 0;  ///< How far past the source's place in a page the destination begins.

  [[nodiscard]] std::string label() const { return report::size_text(bytes, skew); }
};

struct Pattern {
  std::string_view name;
  std::string_view description;
  Unit unit = Unit::microseconds;
  std::vector<Size> sizes;
  bool any_size = true;     ///< Whether it can run at other sizes too.
  bool all_ranks = false;   ///< Otherwise it runs between pairs.
  bool every_route = true;  ///< Otherwise it runs only by the default one.
  bool is_long = false;  ///< A repeat is so long that it needs no warming up, and gets few turns.
  std::unique_ptr<Case> (*set_up)(Fixture& fixture, const Size& size);
};

template <class Kind>
std::unique_ptr<Case> set_up(Fixture& fixture, const Size& size) {
  return std::make_unique<Kind>(fixture, size);
}

}  // namespace transom::bench
