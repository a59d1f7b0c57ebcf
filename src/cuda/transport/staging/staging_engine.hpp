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

namespace transom::detail::gpu {

/// Owns a device area's endpoints, and makes progress on them. It also detects a failure and
/// reports it to the other ranks. It keeps no state for a rank until the two have communicated.
class StagingEngine final : public ProgressSource {
 public:
  /// Collective.
  StagingEngine(DeviceEnv& env, const TargetResources& resources,
                const DeviceWindowAreaOptions& options)
      : pool(env, options), resources_(resources) {}
  ~StagingEngine() { stop_proxy(); }

  /// Reserves an endpoint to `rank` for one engine. Release it once the engine's stream is done.
  [[nodiscard]] OriginEndpoint& acquire(int rank, StreamUser user);
  void release(OriginEndpoint& endpoint);

  /// Whether MPI has been given all chunks of the plans that were built from an engine.
  [[nodiscard]] bool are_plans_posted(EngineId engine);

  using Scope = OriginEndpoint::Scope;

  /// Blocks the host until the requests so far in `scope` have been delivered.
  void quiet(Scope scope);

  /// Whether all requests have been delivered. If not, it asks for receipts.
  [[nodiscard]] bool is_quiet();

  /// Whether the other ranks will hear of a failure even if this one now blocks.
  [[nodiscard]] bool has_reported_failure();

  ProgressResult progress(unsigned polls) override;
  void prepare_thread() override;

  /// Closes no more gates, and stops the proxy once it has moved the chunks so far. The proxy must
  /// do that: a thread in `progress` may wait for the device, so no stream may depend on it.
  void retire_proxy();

  /// Collective, once all ranks have drained or failed. Matches every message that is in flight.
  void finish();

  StagingPool pool;

 private:
  using Key = std::pair<int, std::uint32_t>;  // the other rank, and the endpoint's id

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
  std::optional<std::chrono::steady_clock::time_point> reported_by_;  // when all know of a failure
  bool has_reported_loss_ = false;
  bool is_maybe_hung_ = false;  // stays set for the process if the streams never finish
};

}  // namespace transom::detail::gpu
