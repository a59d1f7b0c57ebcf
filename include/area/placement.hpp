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

/// Which NUMA nodes memory goes to. They have the system's numbers, as `numactl -H` shows them.
/// "The calling thread" is the one that builds the area, where it runs at that moment.
struct Placement {
  /// One for each of the functions below, which are the way to make a Placement.
  enum class Policy : std::uint8_t { nearest, bind, interleave, prefer, best };

  /// On the calling thread's node.
  [[nodiscard]] static Placement nearest() { return {}; }

  /// On these nodes, and no others.
  [[nodiscard]] static Placement bind(std::vector<unsigned> nodes) {
    return {Policy::bind, std::move(nodes)};
  }

  /// Page by page over these nodes, or over all.
  [[nodiscard]] static Placement interleave(std::vector<unsigned> nodes = {}) {
    return {Policy::interleave, std::move(nodes)};
  }

  /// On this node while it has room, and then elsewhere.
  [[nodiscard]] static Placement prefer(unsigned node) { return {Policy::prefer, {node}}; }

  /// On the best node near the calling thread; by bandwidth, that is its high-bandwidth memory if
  /// it has any. Where hwloc has no figures, it goes by the kinds of memory.
  [[nodiscard]] static Placement best(Merit merit) { return {Policy::best, {}, merit}; }

  Policy policy = Policy::nearest;  ///< Which function made it.
  std::vector<unsigned> nodes{};    ///< Of `bind`, `interleave` and `prefer`.
  Merit merit = Merit::bandwidth;   ///< Of `best`.
};

}  // namespace transom
