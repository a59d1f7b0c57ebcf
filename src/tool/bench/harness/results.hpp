#pragma once

#include "mpi/transport/factory.hpp"
#include "tool/bench/harness/pattern.hpp"
#include "tool/bench/harness/workload.hpp"
#include "tool/job/node_map.hpp"

#include <transom/area/route.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace transom::bench {

/// The ranks that ran a case.
struct GroupInfo {
  int ranks = 0;
  int nodes = 0;

  /// The route that the default amounts to. It is unset if Transom chooses for each operation.
  std::optional<Route> route{};
  std::vector<Route> routes{};  ///< All routes that are compared, in ascending order.

  [[nodiscard]] std::string_view default_name() const { return route ? to_string(*route) : "auto"; }

  bool operator==(const GroupInfo&) const = default;
};

struct Row {
  const Pattern* pattern;
  Size size;
  GroupInfo group;
  Variants variants;
  std::array<Samples, variant_count> by_variant;  ///< Transom's samples are of the default route.
  std::array<Samples, detail::route_count> by_route;

  [[nodiscard]] std::string_view name_of(Variant variant) const {
    if (variant == Variant::transom) return group.default_name();
    return variant == Variant::extra ? pattern->extra : bench::name_of(variant);
  }

  [[nodiscard]] const Samples& of(Variant variant) const {
    return by_variant.at(static_cast<std::size_t>(variant));
  }
  [[nodiscard]] const Samples& of(Route route) const {
    return by_route.at(static_cast<std::size_t>(route));
  }
};

/// The result of one variant at an application step. Each time is that of the slowest rank.
struct VariantResult {
  std::string name;
  report::Family family;
  Samples samples{};  ///< Each sample is the median of several steps.
  double p99 = 0;
  double overlap = 0;  ///< How much of the step the computation hides, from 0 to 1.
};

struct StepRow {
  const StepPattern* pattern;
  StepCase::Label label;
  std::size_t bytes;
  GroupInfo group;
  std::vector<VariantResult> entries{};
};

/// The memory that an area uses on the first rank.
struct Footprint {
  std::size_t idle_bytes = 0;
  std::size_t live_buffers = 0;
  std::size_t windows = 0;  ///< The number of windows while `live_buffers` are allocated.
  std::size_t rounds = 0;
  std::ptrdiff_t resident_growth = 0;  ///< The growth over `rounds` allocations and frees.
  std::string skipped;
};

struct DeviceEnvironment {
  std::string name;  ///< The name of the first rank's GPU.
  bool is_shared;    ///< Whether the last rank uses the same GPU.
  bool gates;
  bool device_pointers;
};

/// The job that a run was measured in.
struct Environment {
  std::string mpi;
  std::vector<tool::Node> nodes;
  int ranks = 0;
  bool oversubscribed = false;  ///< Whether some ranks share a core.
  std::optional<DeviceEnvironment> device{};
};

[[nodiscard]] constexpr std::string_view name_of(Unit unit) {
  return unit == Unit::microseconds ? "us" : unit == Unit::nanoseconds ? "ns" : "GB/s";
}

[[nodiscard]] constexpr double in_unit(Unit unit, double seconds) {
  return unit == Unit::microseconds  ? seconds * 1e6
         : unit == Unit::nanoseconds ? seconds * 1e9
                                     : 1e-9 / seconds;
}

}  // namespace transom::bench
