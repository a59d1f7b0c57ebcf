#pragma once

#include "cuda/runtime/memory_type.hpp"
#include "cuda/runtime/ring.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/staging/chunk_queue.hpp"
#include "cuda/transport/staging/control_channel.hpp"
#include "cuda/transport/staging/proxy.hpp"
#include "cuda/transport/staging/stream_mem_ops.hpp"

#include <transom/area/device_window_area.hpp>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail::gpu {

/// The state that an area's endpoints share. Hold `mutex` to use the pool or an endpoint.
class StagingPool {
 public:
  /// Collective. `options.ordering` must be set.
  StagingPool(DeviceEnv& device_env, const DeviceWindowAreaOptions& options);

  /// The memory lasts as long as the pool. If there is none, these fail the area and give null.
  [[nodiscard]] Ring new_ring(std::size_t bytes);
  [[nodiscard]] ChunkQueue::Counts* new_counts();

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  /// Enqueues an open gate, to test whether the device supports gates. Throws CudaError if not.
  void try_gates(StreamContext& stream);

  DeviceEnv& env;
  const std::size_t largest_ring;
  const MemoryType memory_type;  ///< Of the rings.
  std::mutex mutex;
  ControlChannel control;
  std::optional<StreamMemOps> gates;
  std::optional<Proxy> proxy;
  bool may_close_gates = false;  ///< Only while the proxy is there to open them.
  bool has_accessed_exposed_memory = false;

 private:
  [[nodiscard]] std::byte* allocate(std::size_t bytes, MemoryType where);

  std::vector<Memory> memory_;
  std::span<ChunkQueue::Counts> spare_counts_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace transom::detail::gpu
