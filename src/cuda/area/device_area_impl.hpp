#pragma once

#include "cuda/transport/device_context.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/area/extension.hpp"
#include "mpi/window/deferred_free_table.hpp"

#include <transom/area/device_window_area.hpp>

#include <memory>

namespace transom::detail::gpu {

class DeviceState;

/// A device buffer, or a set of signals. Another rank's addresses are offsets in its part.
struct DeviceAllocation final : Allocation {
  DeviceAllocation() = default;
  DeviceAllocation(const DeviceAllocation&) = delete;
  DeviceAllocation& operator=(const DeviceAllocation&) = delete;
  ~DeviceAllocation();

  std::shared_ptr<DeviceState> state;
  std::uint32_t block_slot = 0;
  Block* block = nullptr;  ///< Valid while the area is open.
};

/// What a DeviceWindowArea, its buffers and its engines share. It is attached to the host area,
/// which they keep alive too.
class DeviceState final : public AreaHead,
                          public Attachment,
                          public std::enable_shared_from_this<DeviceState> {
 public:
  /// Collective. Builds one, after freeing those of the same host area that all have let go of.
  [[nodiscard]] static std::shared_ptr<DeviceState> build(const std::shared_ptr<AreaState>& host,
                                                          const DeviceWindowAreaOptions& options);

  DeviceState(const std::shared_ptr<AreaState>& host, int device,
              const DeviceWindowAreaOptions& options);

  /// Throws InvalidState, naming `operation`, once the area is closed.
  [[nodiscard]] Works& works(const char* operation) const;

  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] Ledger& ledger() noexcept { return ledger_; }
  [[nodiscard]] DeviceWindowAreaStatistics statistics() const;

  /// These are collective.
  [[nodiscard]] std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaState>& host,
                                                     const Order& order);
  [[nodiscard]] std::shared_ptr<Allocation> signals(const std::shared_ptr<AreaState>& host,
                                                    std::size_t count);
  void trim(AreaState& host);

  void release_finished() override;
  void settle_host_buffers() override;
  bool is_settled() override;
  void prepare_for_reuse() override;
  void leave_exposed_memory() override;
  void stop_threads() override;
  void drain() override;
  void tear_down(const char* reason) override;

 private:
  void convene(AreaState& host, Collective collective);
  void release(std::size_t slot);
  [[nodiscard]] std::size_t add_signals(const std::shared_ptr<AreaState>& host, std::size_t count);
  [[nodiscard]] std::size_t enter(Block&& block);
  [[nodiscard]] std::shared_ptr<DeviceAllocation> claim(const std::shared_ptr<AreaState>& host,
                                                        std::size_t slot, std::size_t count);

  int device_;
  std::unique_ptr<Works> works_;
  DirectRanks alone_;
  Ledger ledger_;
  const char* closed_by_ = nullptr;
};

/// Collective. A round of `collective` that throws on every rank if the area has failed on any.
void meet_in_health(Works& works, Collective collective);

}  // namespace transom::detail::gpu
