#include "cuda/stream/copy_enqueuer.hpp"

#include "core/copy/combine.hpp"
#include "core/copy/copy.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/capture.hpp"
#include "cuda/stream/kernel/launch.hpp"

#include <cstring>
#include <new>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t largest_bounce = 4 * mib;
constexpr std::size_t largest_snapshot = 256 * kib;

bool is_pageable(MemoryType memory_type) { return memory_type >= MemoryType::pageable; }

/// Whether the source can travel in the kernel's argument.
bool is_small_value(const CopyPlan& plan, const MemoryTypes& types) {
  return types[source] == MemoryType::transient && !is_pageable(types[destination]) &&
         plan.bytes() <= CopyLaunch::largest_value;
}

bool is_list_pageable(const CopyPlan& plan, Side side) {
  const IndexList& list = plan.start(side).indices;
  if (!list || list.is_on_device) return false;
  const std::uintptr_t first = address_of(list.data);
  return is_pageable(examine({first, first + plan.indices(side).size()}).memory_type);
}

}  // namespace

CopyEnqueuer::~CopyEnqueuer() {
  if (may_device_be_stuck()) static_cast<void>(new (std::nothrow) std::list(std::move(tasks_)));
}

void CopyEnqueuer::copy(const CopyPlan& plan, const MemoryTypes& types, Operation operation,
                        cudaStream_t stream) {
  if (plan.bytes() == 0) return;
  if (is_small_value(plan, types)) return by_kernel(plan, operation, stream, true);
  if (types[source] == MemoryType::transient && !is_pageable(types[destination])) {
    if (const std::byte* snapshot = try_snapshot(plan.start(source).address(), plan.bytes())) {
      return copy(plan.with_packed(source, snapshot), {types[destination], MemoryType::pinned},
                  operation, stream);
    }
  }
  const bool has_pageable_side = is_pageable(types[destination]) || is_pageable(types[source]);
  const bool is_all_on_host = types[destination] != MemoryType::device &&
                              types[source] != MemoryType::device && !plan.has_device_indices();
  if (is_all_on_host) {
    const bool suits_kernel =
        !has_pageable_side && plan.bytes() <= largest_snapshot && !may_overlap(plan);
    return suits_kernel ? by_kernel(plan, operation, stream)
                        : by_host(plan, types[source], operation, stream);
  }
  if (!has_pageable_side)
    return may_overlap(plan) ? by_temporary(plan, operation, stream)
                             : by_device(plan, operation, stream);

  plan.for_each_piece(largest_bounce, [&](const CopyPlan& piece) {
    const std::byte* const scratch = bounced_.reserve(piece.bytes());
    const CopyPlan in = piece.with_packed(destination, scratch);
    const CopyPlan out = piece.with_packed(source, scratch);
    if (is_pageable(types[source])) {
      by_host(in, types[source], {}, stream);
      by_device(out, operation, stream);
    } else {
      by_device(in, {}, stream);
      by_host(out, MemoryType::pinned, operation, stream);
    }
  });
}

void CopyEnqueuer::capture(const char* call, const CopyPlan& plan, const MemoryTypes& types,
                           Operation operation, cudaStream_t stream) {
  if (is_list_pageable(plan, destination) || is_list_pageable(plan, source))
    refuse_capture(call, "its indices are in pageable memory. Keep them in device memory");
  if (is_small_value(plan, types)) return by_kernel(plan, operation, stream, true);
  if (types[source] == MemoryType::transient && !is_pageable(types[destination])) {
    refuse_capture(call, concat("its value has more than ", CopyLaunch::largest_value,
                                " bytes. Put it from device or pinned memory"));
  }
  if (is_pageable(types[destination]) || is_pageable(types[source]))
    refuse_capture(call, "one of its sides is pageable memory. Use device or pinned memory");
  if (may_overlap(plan)) refuse_capture(call, "its sides overlap. Copy through a third buffer");
  const bool is_all_on_host =
      types[destination] != MemoryType::device && types[source] != MemoryType::device;
  is_all_on_host ? by_kernel(plan, operation, stream) : by_device(plan, operation, stream);
}

void CopyEnqueuer::by_temporary(const CopyPlan& plan, Operation operation, cudaStream_t stream) {
  const std::byte* temporary = nullptr;
  try {
    temporary = temporary_.reserve(plan.bytes());
  } catch (const OutOfMemory& error) {
    throw NoTemporary(concat("a copy whose sides overlap needs a temporary, but ",
                             without_prefix(error.what()), ". Split it, or keep the two apart"));
  }
  by_device(plan.with_packed(destination, temporary), {}, stream);
  by_device(plan.with_packed(source, temporary), operation, stream);
}

void CopyEnqueuer::by_host(const CopyPlan& plan, MemoryType from, Operation operation,
                           cudaStream_t stream, PayloadKind payload) {
  if (tasks_.empty() || !tasks_.front().is_done) {
    tasks_.emplace_back(env_.shared_errors, plan);
  } else {
    tasks_.splice(tasks_.end(), tasks_, tasks_.begin());
  }
  HostCopyTask& task = tasks_.back();
  task.is_done = false;
  task.plan = plan;
  task.operation = operation;
  task.payload = payload;
  if (from == MemoryType::transient) {
    task.source_snapshot.resize(plan.bytes());
    detail::copy(plan.with_packed(destination, task.source_snapshot.data()));
    task.plan = plan.with_packed(source, task.source_snapshot.data());
  }

  const auto run = [](void* given) noexcept {
    HostCopyTask& own = *static_cast<HostCopyTask*>(given);
    try {
      // After a failure nobody waits for this copy, so its memory may have been freed.
      if (!own.errors->has_failed()) {
        own.operation.is_replace() ? detail::copy(own.plan) : combine(own.plan, own.operation);
      } else if (own.payload == PayloadKind::indices) {  // a queued kernel will still use them
        std::memset(to_pointer(own.plan.start(destination).origin), 0, own.plan.bytes());
      }
    } catch (const std::exception& error) {
      own.errors->fail_here(error.what());
    }
    own.is_done = true;
  };
  TRANSOM_CUDA(cudaLaunchHostFunc, stream, run, &task);
}

void CopyEnqueuer::by_device(const CopyPlan& plan, Operation operation, cudaStream_t stream) {
  // Even one index needs the kernel, as it may be in device memory.
  const bool has_indices = plan.start(destination).indices || plan.start(source).indices;
  if (!plan.axes().empty() || has_indices || !operation.is_replace())
    return by_kernel(plan, operation, stream);
  TRANSOM_CUDA(cudaMemcpyAsync, to_pointer(plan.start(destination).address()),
               to_pointer(plan.start(source).address()), plan.run(), cudaMemcpyDefault, stream);
}

void CopyEnqueuer::by_kernel(const CopyPlan& plan, Operation operation, cudaStream_t stream,
                             bool is_source_a_value) {
  const std::array lists{reachable_list(plan, destination, stream),
                         reachable_list(plan, source, stream)};
  launch_copy(plan, {operation, lists, is_source_a_value, env_.watch.report}, stream);
}

const std::byte* CopyEnqueuer::reachable_list(const CopyPlan& plan, Side side,
                                              cudaStream_t stream) {
  if (!plan.start(side).indices) return nullptr;
  if (!is_list_pageable(plan, side)) return plan.indices(side).data();
  const std::uintptr_t first = address_of(plan.indices(side).data());
  const std::size_t bytes = plan.indices(side).size();
  if (const std::byte* snapshot = try_snapshot(first, bytes)) return snapshot;

  std::byte* const scratch = lists_[side].reserve(bytes);
  by_host({address_of(scratch), first, bytes, 1}, MemoryType::pageable, {}, stream,
          PayloadKind::indices);
  return scratch;
}

const std::byte* CopyEnqueuer::try_snapshot(std::uintptr_t address, std::size_t bytes) {
  if (bytes > largest_snapshot) return nullptr;
  if (!snapshots_) {
    snapshots_ = allocate_pinned(4 * largest_snapshot);
    snapshot_ring_ = {snapshots_.get(), 4 * largest_snapshot};
  }
  const Ring::Slot slot = snapshot_ring_.next(bytes);
  const SequenceNumber next_event = events_.latest() + 1;
  if (slot.predecessor == next_event || !events_.has_passed(slot.predecessor)) return nullptr;
  snapshot_ring_.take(bytes, next_event);
  std::memcpy(slot.memory.data(), to_pointer(address), bytes);
  return slot.memory.data();
}

}  // namespace transom::detail::gpu
