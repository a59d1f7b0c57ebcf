#pragma once

#include "cuda/transport/staging/origin_endpoint.hpp"
#include "cuda/transport/staging/staging_pool.hpp"
#include "cuda/transport/staging/target_endpoint.hpp"
#include "mpi/runtime/progress.hpp"

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace transom::detail::gpu {

/// All lanes of a device area, and the service that keeps them moving. It also watches for a
/// failure, and spreads the word. It keeps nothing for a rank until they have talked.
class Courier final : public Service {
 public:
  /// Collective.
  Courier(Site& site, const Premises& premises, const DeviceWindowAreaOptions& options)
      : depot(site, options), premises_(premises) {}
  ~Courier() { stop_proxy(); }

  /// A lane to `rank`, for one engine until it dismisses it. By then its stream must have passed.
  [[nodiscard]] OutboundLane& hire(int rank);
  void dismiss(OutboundLane& lane);

  using Scope = OutboundLane::Scope;

  /// Holds the host until those of the requests so far have landed.
  void settle(Scope scope);

  /// Whether all have. It asks for receipts if not.
  [[nodiscard]] bool is_settled();

  /// Whether the other ranks will hear of a failure even if this one now blocks.
  [[nodiscard]] bool has_spread_the_word();

  Served serve(unsigned polls) override;

  /// Shuts no more gates, and stops the proxy once it has moved the chunks so far. A thread that
  /// serves may wait for the device, and so cannot be the one that streams depend on.
  void do_without_proxy();

  /// Collective, once all ranks have settled or failed. Matches every message that is under way.
  void finish();

  Depot depot;

 private:
  using Key = std::pair<int, std::uint32_t>;  // the other rank, and the number of the lane

  void take(int rank, const Note& note);
  [[nodiscard]] bool advance_lanes();
  [[nodiscard]] bool are_lanes_idle() const;
  void probe();
  void tell_of_failure();
  void stop_proxy() noexcept;

  Premises premises_;
  std::map<Key, std::shared_ptr<OutboundLane>> outbound_;
  std::map<Key, InboundLane> inbound_;
  unsigned turns_ = 0;
  std::optional<std::chrono::steady_clock::time_point> word_is_out_;  // of a failure, at the latest
  bool has_told_of_loss_ = false;
  bool has_doubt_ = false;  // which stays with the process if its streams never pass
};

}  // namespace transom::detail::gpu
