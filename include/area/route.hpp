#pragma once

#include <transom/export.hpp>

#include <cstdint>
#include <string_view>

namespace transom {

/// How one rank reaches another's memory. `gasnet` and `nccl` exist only if Transom was built with
/// them, and are used only if you ask for them.
enum class Route : std::uint8_t {
  shared,   ///< Loads and stores, on the same node.
  rma,      ///< `MPI_Put` and `MPI_Get`, in one lock-all epoch.
  message,  ///< Two-sided messages that carry batches of requests, which the target processes.
  gasnet,   ///< GASNet-EX's puts, gets and active messages, on memory of its segment.
  nccl,     ///< NCCL for the fences and halos of stream engines. The host takes its usual routes.
};

/// The route's name, as `TRANSOM_ROUTE` spells it.
[[nodiscard]] TRANSOM_EXPORT std::string_view to_string(Route route) noexcept;

}  // namespace transom
