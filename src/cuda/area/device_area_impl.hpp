#pragma once

#include "cuda/transport/device_context.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/area/extension.hpp"
#include "mpi/window/deferred_free_table.hpp"

#include <transom/area/device_window_area.hpp>

#include <memory>

namespace transom::detail::gpu {

class DeviceAreaImpl;

/// A device buffer, or a set of signals. Another rank's addresses are offsets in its part.
struct DeviceAllocation final : Allocation {
  DeviceAllocation() = default;
  DeviceAllocation(const DeviceAllocation&) = delete;
  DeviceAllocation& operator=(const DeviceAllocation&) = delete;
  ~DeviceAllocation();

  std::shared_ptr<DeviceAreaImpl> state;
  std::uint32_t block_slot = 0;
  DeviceBlock* block = nullptr;  ///< Valid while the area is open.
};

/// What a DeviceWindowArea, its buffers and its engines share. It is attached to the host area,
/// which they keep alive too.
class DeviceAreaImpl final : public AreaInfo,
                             public AreaExtension,
                             public std::enable_shared_from_this<DeviceAreaImpl> {
 public:
  /// Collective. Builds one, after freeing those of the same host area that all have let go of.
  [[nodiscard]] static std::shared_ptr<DeviceAreaImpl> build(
      const std::shared_ptr<AreaImpl>& host, const DeviceWindowAreaOptions& options);

  DeviceAreaImpl(const std::shared_ptr<AreaImpl>& host, int device,
                 const DeviceWindowAreaOptions& options);

  /// Throws InvalidState, naming `operation`, once the area is closed.
  [[nodiscard]] DeviceContext& context(const char* operation) const;

  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] DeferredFreeTable& frees() noexcept { return frees_; }
  [[nodiscard]] DeviceWindowAreaStatistics statistics() const;

  /// These are collective.
  [[nodiscard]] std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaImpl>& host,
                                                     const AllocRequest& request);
  [[nodiscard]] std::shared_ptr<Allocation> signals(const std::shared_ptr<AreaImpl>& host,
                                                    std::size_t count);
  void trim(AreaImpl& host);

  void release_finished() override;
  void quiet_host_buffers() override;
  bool is_quiet() override;
  void prepare_for_reuse() override;
  void leave_exposed_memory() override;
  void stop_threads() override;
  void drain() override;
  void tear_down(const char* reason) override;

 private:
  void begin_collective(AreaImpl& host, Collective collective);
  void release(std::size_t slot);
  [[nodiscard]] std::size_t add_signals(const std::shared_ptr<AreaImpl>& host, std::size_t count);
  [[nodiscard]] std::size_t enter(DeviceBlock&& block);
  [[nodiscard]] std::shared_ptr<DeviceAllocation> make_allocation(
      const std::shared_ptr<AreaImpl>& host, std::size_t slot, std::size_t count);

  int device_;
  std::unique_ptr<DeviceContext> context_;
  DirectRanks alone_;
  DeferredFreeTable frees_;
  const char* closed_by_ = nullptr;
};

/// Collective. A round of `collective` that throws on every rank if the area has failed on any.
void checked_barrier(DeviceContext& context, Collective collective);

}  // namespace transom::detail::gpu
