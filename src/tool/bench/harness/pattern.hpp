/// \file
/// A pattern is a micro-benchmark. It has a case for each size, which several variants implement.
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

/// The lower bound is printed as "floor". See `Floor` for what it is; on a device it is
/// cudaMemcpyAsync.
/// `extra` is one more baseline, usually two-sided, which only some patterns have.
enum class Variant : std::uint8_t { transom, one_sided, two_sided, lower_bound, cuda_aware, extra };

inline constexpr std::size_t variant_count = 6;

/// The variants that one run compares in every pattern. Transom is the first.
using Variants = std::array<Variant, 4>;

inline constexpr Variants host_variants{Variant::transom, Variant::one_sided, Variant::two_sided,
                                        Variant::lower_bound};
inline constexpr Variants device_variants{Variant::transom, Variant::two_sided, Variant::cuda_aware,
                                          Variant::lower_bound};

[[nodiscard]] constexpr std::string_view name_of(Variant variant) {
  constexpr std::array<std::string_view, variant_count> names{"Transom", "one-sided",  "two-sided",
                                                              "floor",   "CUDA-aware", "extra"};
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

/// One pattern at one size, set up for all variants. Its calls are collective over its fixture.
class Case : public Interface {
 public:
  explicit Case(Fixture& fixture) noexcept : fixture_(fixture) {}

  /// Returns why a variant cannot run this case, or nothing if it can.
  [[nodiscard]] virtual std::string skip_reason(Variant /*variant*/) const { return {}; }

  /// Does the work `repeats` times, and returns how long that took. Only the first rank's time
  /// counts. Checks every transfer, and throws if one arrived wrong.
  [[nodiscard]] virtual Seconds run(Variant variant, std::size_t repeats) = 0;

  /// Returns how many messages, puts or bytes one repeat counts as.
  [[nodiscard]] virtual double units_per_repeat() const { return 1; }

  /// Returns whether the case itself makes its ranks lose their cores.
  [[nodiscard]] virtual bool shares_cores() const { return false; }

 protected:
  Fixture& fixture_;
};

enum class Unit : std::uint8_t { microseconds, nanoseconds, gigabytes_per_second };

struct Size {
  std::size_t bytes = 0;
  std::size_t skew = 0;  ///< The destination's offset in its page, minus the source's.

  [[nodiscard]] std::string label() const { return report::size_text(bytes, skew); }
};

/// What a pattern's lower bound is.
enum class Floor : std::uint8_t {
  stores,              ///< Loads and stores, and so none between nodes.
  stores_or_messages,  ///< Between nodes, the messages that Transom needs, in plain MPI.
  transom              ///< Transom on an easier task.
};

struct Pattern {
  std::string_view name;
  std::string_view description;
  Unit unit = Unit::microseconds;
  std::vector<Size> sizes;
  bool any_size = true;     ///< Whether it can run at other sizes too.
  bool all_ranks = false;   ///< If false, it runs on pairs of ranks.
  bool every_route = true;  ///< If false, it runs only on the default route.
  bool is_long = false;  ///< If true, a repeat is so long that it gets no warm-up and few samples.
  bool by_default = true;  ///< If false, it runs only when `--pattern` names it.
  Floor floor = Floor::stores;
  std::size_t spread = 1;    ///< How many times the size its arrays are.
  std::string_view extra{};  ///< The name of `Variant::extra`, if the pattern has that baseline.
  bool is_extra_mpi = true;
  std::unique_ptr<Case> (*set_up)(Fixture& fixture, const Size& size);
};

template <class Kind>
std::unique_ptr<Case> set_up(Fixture& fixture, const Size& size) {
  return std::make_unique<Kind>(fixture, size);
}

}  // namespace transom::bench
