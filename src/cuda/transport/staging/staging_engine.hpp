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
class StagingEngine final : public ProgressSource {
 public:
  /// Collective.
  StagingEngine(DeviceEnv& env, const TargetResources& resources,
                const DeviceWindowAreaOptions& options)
      : pool(env, options), resources_(resources) {}
  ~StagingEngine() { stop_proxy(); }

  /// A lane to `rank`, for one engine until it dismisses it. By then its stream must have passed.
  [[nodiscard]] OriginEndpoint& acquire(int rank);
  void release(OriginEndpoint& endpoint);

  using Scope = OriginEndpoint::Scope;

  /// Holds the host until those of the requests so far have landed.
  void quiet(Scope scope);

  /// Whether all have. It asks for receipts if not.
  [[nodiscard]] bool is_quiet();

  /// Whether the other ranks will hear of a failure even if this one now blocks.
  [[nodiscard]] bool has_reported_failure();

  ProgressResult progress(unsigned polls) override;

  /// Shuts no more gates, and stops the proxy once it has moved the chunks so far. A thread that
  /// serves may wait for the device, and so cannot be the one that streams depend on.
  void retire_proxy();

  /// Collective, once all ranks have settled or failed. Matches every message that is under way.
  void finish();

  StagingPool pool;

 private:
  using Key = std::pair<int, std::uint32_t>;  // the other rank, and the number of the lane

  void handle(int rank, const ControlMessage& message);
  [[nodiscard]] bool advance_endpoints();
  [[nodiscard]] bool are_endpoints_idle() const;
  void poll_streams();
  void report_failure();
  void stop_proxy() noexcept;

  TargetResources resources_;
  std::map<Key, std::shared_ptr<OriginEndpoint>> outbound_;
  std::map<Key, TargetEndpoint> inbound_;
  unsigned polls_ = 0;
  std::optional<std::chrono::steady_clock::time_point> reported_by_;  // of a failure, at the latest
  bool has_reported_loss_ = false;
  bool is_maybe_hung_ = false;  // which stays with the process if its streams never pass
};

}  // namespace transom::detail::gpu
