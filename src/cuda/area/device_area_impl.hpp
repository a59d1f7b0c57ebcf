#pragma once

#include "cuda/area/calls.hpp"
#include "cuda/transport/device_context.hpp"
#include "cuda/transport/transport.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/area/extension.hpp"

#include <transom/area/device_window_area.hpp>

#include <map>
#include <memory>
#include <mutex>

namespace transom::detail::gpu {

/// The state that a DeviceWindowArea shares with its buffers and engines. It is an extension of the
/// host area, which they also keep alive.
class DeviceAreaImpl final : public CollectiveArea,
                             public AreaExtension,
                             public std::enable_shared_from_this<DeviceAreaImpl> {
 public:
  /// Collective. First frees the host area's earlier device areas that no rank refers to any more.
  [[nodiscard]] static std::shared_ptr<DeviceAreaImpl> build(
      const std::shared_ptr<AreaImpl>& host, const DeviceWindowAreaOptions& options);

  DeviceAreaImpl(const std::shared_ptr<AreaImpl>& host, int device,
                 const DeviceWindowAreaOptions& options);

  /// Throws InvalidState, naming `operation`, once the area is closed.
  [[nodiscard]] DeviceContext& context(const char* operation) const;

  [[nodiscard]] int device() const noexcept { return device_; }

  [[nodiscard]] DeviceWindowAreaStatistics statistics() const;

  /// Null unless the host area asks for a route that has a StreamTransport.
  [[nodiscard]] StreamTransport* transport() const noexcept { return transport_.get(); }

  /// The address in this process of a view of one of the area's buffers. Throws InvalidArgument,
  /// naming `operation`, if it is of no such buffer, or copies to it are staged.
  [[nodiscard]] std::uintptr_t mapped_address(const char* operation, const GlobalPtr& ptr) const;

  /// The channel of a stream that an engine has borrowed.
  [[nodiscard]] StreamChannel& channel_for(StreamContext& stream);

  /// These are collective.
  [[nodiscard]] std::shared_ptr<DeviceAllocation> allocate(const std::shared_ptr<AreaImpl>& host,
                                                           const AllocRequest& request);
  [[nodiscard]] std::shared_ptr<Allocation> signals(const std::shared_ptr<AreaImpl>& host,
                                                    std::size_t count, Signalling signalling);
  [[nodiscard]] std::shared_ptr<const Allocation> expose(const std::shared_ptr<AreaImpl>& host,
                                                         const AllocRequest& request,
                                                         const ViewDescriptor& memory);
  void trim(AreaImpl& host);

  void release_finished() override;
  void quiet_host_buffers() override;
  bool is_quiet() override;
  void prepare_for_reuse() override;
  void after_revoke() override;
  void stop_threads() override;
  void drain() override;
  void tear_down(const char* reason) override;

 private:
  class ExposedRef;

  void begin_collective(AreaImpl& host, CallName collective);
  [[nodiscard]] std::size_t add_event_signals(const std::shared_ptr<AreaImpl>& host,
                                              std::size_t count);
  [[nodiscard]] std::size_t add_word_signals(AreaImpl& host, std::size_t count);
  [[nodiscard]] std::size_t add_signals(DeviceBlock&& block, std::size_t count);
  void revoke(DeviceBlock& exposed);
  void await_own_streams();
  [[nodiscard]] std::size_t add_block(DeviceBlock&& block);
  [[nodiscard]] std::shared_ptr<DeviceAllocation> make_allocation(
      const std::shared_ptr<AreaImpl>& host, const AllocRequest& request, std::size_t slot);

  int device_;
  std::unique_ptr<DeviceContext> context_;
  std::unique_ptr<StreamTransport> transport_;
  std::mutex channels_mutex_;
  std::map<const StreamContext*, std::shared_ptr<StreamChannel>> channels_;
};

}  // namespace transom::detail::gpu
