#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace transom {

/// The size of the pages behind host memory.
enum class Pages : std::uint8_t {
  ordinary,
  transparent_huge,  ///< The system is asked to use huge pages where it can.
  explicit_huge      ///< From the system's reserve of them, or not at all.
};

/// What the best NUMA node is best at.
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

/// Which NUMA nodes memory goes to. They have the system's numbers, as `numactl -H` shows them.
/// "The calling thread" is the one that builds the area, where it runs at that moment.
class Placement {
 public:
  /// The same as `nearest()`.
  Placement() = default;

  /// On the calling thread's node.
  [[nodiscard]] static Placement nearest() { return {}; }

  /// On these nodes, and no others.
  [[nodiscard]] static Placement bind(std::vector<unsigned> nodes) {
    return Placement({detail::Policy::bind, std::move(nodes)});
  }

  /// Page by page over these nodes, or over all.
  [[nodiscard]] static Placement interleave(std::vector<unsigned> nodes = {}) {
    return Placement({detail::Policy::interleave, std::move(nodes)});
  }

  /// On this node while it has room, and then elsewhere.
  [[nodiscard]] static Placement prefer(unsigned node) {
    return Placement({detail::Policy::prefer, {node}});
  }

  /// On the best node near the calling thread; by bandwidth, that is its high-bandwidth memory if
  /// it has any. Where hwloc has no figures, it goes by the kinds of memory.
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
