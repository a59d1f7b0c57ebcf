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

/// Which of its own candidates each rank of a node gets: the nearest of those that have fewer ranks
/// than their share, and among equals the least used.
[[nodiscard]] TRANSOM_EXPORT std::vector<std::size_t> share_out(
    std::span<const std::vector<DeviceInfo>> ranks);

/// Collective. If two ranks are on one GPU, `refuse` must throw, and every rank then does.
void require_own_gpus(const Team& team, int device,
                      const std::function<void(const std::string& why)>& refuse);

}  // namespace transom::detail::gpu
