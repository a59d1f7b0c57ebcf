#pragma once

#include "mpi/comm/team.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace transom::detail::gpu {

/// A GPU, as one rank sees it.
struct DeviceInfo {
  std::uint64_t identity = 0;  ///< The same for all ranks of the node.
  std::uint64_t distance = 0;  ///< From the rank's processors.
};

/// Chooses a GPU for each rank of a node, as an index into that rank's list. A rank gets the
/// nearest GPU that has less than its fair share of ranks, and among equals the least used.
[[nodiscard]] TRANSOM_EXPORT std::vector<std::size_t> share_out(
    std::span<const std::vector<DeviceInfo>> ranks);

/// Collective. Calls `refuse`, which must throw, if two ranks share a GPU. Every rank then throws.
void require_own_gpus(const Team& team, int device,
                      const std::function<void(const std::string& why)>& refuse);

/// Collective. By node rank, whether `device` has atomics on the memory of that rank's GPU.
[[nodiscard]] std::vector<bool> find_native_atomics(const Team& team, int device);

}  // namespace transom::detail::gpu
