#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace transom {

/// The size of the pages behind host memory.
enum class Pages : std::uint8_t {
  ordinary,
  transparent_huge,  ///< The system is asked to use huge pages where it can.
  explicit_huge      ///< Pages come from the system's reserve. Too few there is an error.
};

/// The measure by which `Placement::best` chooses a NUMA node.
enum class Merit : std::uint8_t { bandwidth, latency, capacity };

namespace detail {

struct Access;

enum class Policy : std::uint8_t { nearest, bind, interleave, prefer, best };

struct NumaPolicy {
  Policy policy = Policy::nearest;
  std::vector<unsigned> nodes{};
  Merit merit = Merit::bandwidth;
};

}  // namespace detail

/// Says on which NUMA nodes an area puts its pages. Nodes are numbered as by `numactl -H`. "The
/// calling thread" is the one that creates the area, wherever it runs at that moment.
class Placement {
 public:
  /// The same as `nearest()`.
  Placement() = default;

  /// Puts pages on the calling thread's node.
  [[nodiscard]] static Placement nearest() { return {}; }

  /// Puts pages on these nodes, and no others.
  [[nodiscard]] static Placement bind(std::vector<unsigned> nodes) {
    return Placement({detail::Policy::bind, std::move(nodes)});
  }

  /// Puts pages round-robin on these nodes, or on all nodes if none is given.
  [[nodiscard]] static Placement interleave(std::vector<unsigned> nodes = {}) {
    return Placement({detail::Policy::interleave, std::move(nodes)});
  }

  /// Puts pages on this node while it has room, and then elsewhere.
  [[nodiscard]] static Placement prefer(unsigned node) {
    return Placement({detail::Policy::prefer, {node}});
  }

  /// Puts pages on the best node near the calling thread. By bandwidth, that is its high-bandwidth
  /// memory if it has any. If hwloc has no figures, the kind of memory decides.
  [[nodiscard]] static Placement best(Merit merit) {
    return Placement({detail::Policy::best, {}, merit});
  }

 private:
  friend detail::Access;
  explicit Placement(detail::NumaPolicy policy) noexcept : policy_(std::move(policy)) {}
  [[nodiscard]] const detail::NumaPolicy& inside() const noexcept { return policy_; }

  detail::NumaPolicy policy_;
};

}  // namespace transom
