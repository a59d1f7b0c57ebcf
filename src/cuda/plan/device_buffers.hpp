#pragma once

#include "cuda/area/device_area_impl.hpp"

#include <transom/layout/view.hpp>

#include <memory>
#include <optional>

namespace transom::detail::plan {

/// The device memory of a plan on a stream, which the neighbours put into. It grows without a
/// collective: each rank replaces the memory of one of two buffers, which alternate. There are two
/// because a neighbour that disagrees about the fields may still write to the previous one.
class DeviceBuffers {
 public:
  /// What a rank of this node needs to reach the memory.
  using Location = gpu::IpcAllocator::IpcLocation;

  /// Collective. The neighbours can reach the initial `bytes` without `connect`.
  DeviceBuffers(const std::shared_ptr<AreaImpl>& host, gpu::DeviceAreaImpl& area, const char* name,
                std::size_t bytes);

  /// A range of a rank's current buffer.
  [[nodiscard]] View<std::byte> on(int rank, std::size_t offset, std::size_t bytes) const;

  /// The address of a rank's current buffer in this process, unless copies to it are staged.
  [[nodiscard]] std::optional<std::uintptr_t> base_on(int rank) const;

  /// Whether that is so for all later buffers too.
  [[nodiscard]] bool is_always_mapped(int rank) const;

  /// Has a graph keep the buffers alive. From then on, outgrown ones last as long as the plan.
  void add_to_graph(BufferRefs& refs);

  /// Moves to a buffer of that size. All neighbours must do so before the same exchange.
  void grow(std::size_t bytes);
  [[nodiscard]] Location location() const;
  void connect(int rank, const Location& theirs);

  /// Gives the previous buffer back to the area. No stream or neighbour may use it any more.
  void release_previous();

 private:
  [[nodiscard]] gpu::DeviceContext& context() const;

  gpu::DeviceAreaImpl& area_;
  std::shared_ptr<gpu::DeviceAllocation> current_;
  std::shared_ptr<gpu::DeviceAllocation> previous_;
  bool is_in_graph_ = false;
};

}  // namespace transom::detail::plan
