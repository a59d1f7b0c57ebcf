#pragma once

#include "core/copy/copy_plan.hpp"
#include "cuda/runtime/memory_type.hpp"
#include "cuda/runtime/ring.hpp"
#include "cuda/runtime/scratch.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/event_ring.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <vector>

namespace transom::detail::gpu {

/// The memory types of a plan's two sides, indexed by Side.
using MemoryTypes = std::array<MemoryType, 2>;

/// Enqueues copies between any memory that this process can address, on one stream at a time.
///
/// CUDA's own copies may block the host if one side is pageable, and always do if both are host
/// memory. So a host callback makes those copies in stream order, through pinned scratch memory if
/// necessary. A callback stalls its stream, so small data that may be read at once is instead
/// copied to pinned memory right away.
class CopyEnqueuer {
 public:
  /// The caller must record an event in `events` after each copy.
  CopyEnqueuer(const DeviceEnv& env, EventRing& events) : env_(env), events_(events) {}
  CopyEnqueuer(const CopyEnqueuer&) = delete;
  CopyEnqueuer& operator=(const CopyEnqueuer&) = delete;

  /// The stream must be idle, unless the device may be stuck.
  ~CopyEnqueuer();

  /// The two sides may overlap. An operation is atomic if its destination is in device memory.
  void copy(const CopyPlan& plan, const MemoryTypes& types, Operation operation,
            cudaStream_t stream);

  /// The same as one node of a graph, which must not use this object's scratch memory. Throws
  /// InvalidState, naming `call`, if it would have to.
  void capture(const char* call, const CopyPlan& plan, const MemoryTypes& types,
               Operation operation, cudaStream_t stream);

 private:
  enum class PayloadKind : bool { data, indices };

  /// A copy for a callback to make.
  struct HostCopyTask {
    HostCopyTask(std::shared_ptr<ErrorState> of, const CopyPlan& first)
        : errors(std::move(of)), plan(first) {}

    std::shared_ptr<ErrorState> errors;
    CopyPlan plan;
    Operation operation;
    PayloadKind payload = PayloadKind::data;
    std::vector<std::byte> source_snapshot;
    std::atomic<bool> is_done = false;
  };

  void by_host(const CopyPlan& plan, MemoryType from, Operation operation, cudaStream_t stream,
               PayloadKind payload = PayloadKind::data);
  void by_device(const CopyPlan& plan, Operation operation, cudaStream_t stream);
  void by_kernel(const CopyPlan& plan, Operation operation, cudaStream_t stream,
                 bool is_source_a_value = false);
  void by_temporary(const CopyPlan& plan, Operation operation, cudaStream_t stream);
  [[nodiscard]] const std::byte* reachable_list(const CopyPlan& plan, Side side,
                                                cudaStream_t stream);

  /// Returns a pinned copy that lasts until the next event has passed, or null if there is no room.
  [[nodiscard]] const std::byte* try_snapshot(std::uintptr_t address, std::size_t bytes);

  const DeviceEnv& env_;
  EventRing& events_;
  std::list<HostCopyTask> tasks_;  // oldest first
  // Every copy may reuse these buffers, because the stream runs one copy after the other.
  Scratch bounced_{allocate_pinned};
  Scratch temporary_{allocate_device};
  std::array<Scratch, 2> lists_{Scratch(allocate_pinned), Scratch(allocate_pinned)};
  Memory snapshots_;
  Ring snapshot_ring_;
};

}  // namespace transom::detail::gpu
