#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace transom::detail::gpu {

/// A GPU, as one rank sees it.
struct Candidate {
  std::uint64_t identity = 0;  ///< The same for all ranks of the node.
  std::uint64_t distance = 0;  ///< From the rank's processors.
};

/// Which of its own candidates each rank of a node gets: the nearest of those that have fewer ranks
/// than their share, and among equals the least used.
[[nodiscard]] std::vector<std::size_t> share_out(std::span<const std::vector<Candidate>> ranks);

/// What tells a GPU from the others of its node, whatever its number in this process.
[[nodiscard]] std::uint64_t identity_of(int device);

}  // namespace transom::detail::gpu
