#include "cuda/stream/copy_enqueuer.hpp"

#include "core/copy/copy.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/stream/kernel/launch.hpp"

#include <algorithm>
#include <cstring>
#include <new>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t largest_bounce = 4 * mib;
constexpr std::size_t largest_kept = 256 * kib;

bool is_pageable(MemoryType memory_type) { return memory_type >= MemoryType::pageable; }

}  // namespace

CopyEnqueuer::~CopyEnqueuer() {
  if (may_device_be_stuck()) static_cast<void>(new (std::nothrow) std::list(std::move(tasks_)));
}

void CopyEnqueuer::copy(const CopyPlan& plan, const MemoryTypes& ends, cudaStream_t stream) {
  if (plan.bytes() == 0) return;
  if (ends[source] == MemoryType::transient && !is_pageable(ends[destination])) {
    if (const std::byte* kept = try_keep(plan.start(source).address(), plan.bytes())) {
      return copy(plan.with_packed(source, kept), {ends[destination], MemoryType::pinned}, stream);
    }
  }
  const bool has_pageable_end = is_pageable(ends[destination]) || is_pageable(ends[source]);
  if (ends[destination] != MemoryType::device && ends[source] != MemoryType::device) {
    const bool suits_kernel =
        !has_pageable_end && plan.bytes() <= largest_kept && !may_overlap(plan);
    return suits_kernel ? by_kernel(plan, stream) : by_host(plan, ends[source], stream);
  }
  if (!has_pageable_end)
    return may_overlap(plan) ? by_temporary(plan, stream) : by_device(plan, stream);

  plan.for_each_piece(largest_bounce, [&](const CopyPlan& piece) {
    const std::byte* const scratch = bounced_.reserve(piece.bytes());
    const CopyPlan in = piece.with_packed(destination, scratch);
    const CopyPlan out = piece.with_packed(source, scratch);
    if (is_pageable(ends[source])) {
      by_host(in, ends[source], stream);
      by_device(out, stream);
    } else {
      by_device(in, stream);
      by_host(out, MemoryType::pinned, stream);
    }
  });
}

void CopyEnqueuer::by_temporary(const CopyPlan& plan, cudaStream_t stream) {
  const std::byte* temporary = nullptr;
  try {
    temporary = temporary_.reserve(plan.bytes());
  } catch (const OutOfMemory& error) {
    throw NoTemporary(concat("a copy whose sides overlap needs a temporary, but ",
                             without_prefix(error.what()), ". Split it, or keep the two apart"));
  }
  by_device(plan.with_packed(destination, temporary), stream);
  by_device(plan.with_packed(source, temporary), stream);
}

void CopyEnqueuer::by_host(const CopyPlan& plan, MemoryType from, cudaStream_t stream,
                           PayloadKind payload) {
  if (tasks_.empty() || !tasks_.front().is_done) {
    tasks_.emplace_back(errors_, plan);
  } else {
    tasks_.splice(tasks_.end(), tasks_, tasks_.begin());
  }
  HostCopyTask& task = tasks_.back();
  task.is_done = false;
  task.plan = plan;
  task.payload = payload;
  if (from == MemoryType::transient) {
    task.kept_source.resize(plan.bytes());
    detail::copy(plan.with_packed(destination, task.kept_source.data()));
    task.plan = plan.with_packed(source, task.kept_source.data());
  }

  const auto run = [](void* given) noexcept {
    HostCopyTask& own = *static_cast<HostCopyTask*>(given);
    try {
      // After a failure nobody waits for it, and its memory may be gone.
      if (!own.errors->has_failed()) {
        detail::copy(own.plan);
      } else if (own.payload == PayloadKind::indices) {  // which a queued kernel will still follow
        std::memset(to_pointer(own.plan.start(destination).origin), 0, own.plan.bytes());
      }
    } catch (const std::exception& error) {
      own.errors->fail_here(error.what());
    }
    own.is_done = true;
  };
  TRANSOM_CUDA(cudaLaunchHostFunc, stream, run, &task);
}

void CopyEnqueuer::by_device(const CopyPlan& plan, cudaStream_t stream) {
  if (!plan.axes().empty()) return by_kernel(plan, stream);
  TRANSOM_CUDA(cudaMemcpyAsync, to_pointer(plan.start(destination).address()),
               to_pointer(plan.start(source).address()), plan.run(), cudaMemcpyDefault, stream);
}

void CopyEnqueuer::by_kernel(const CopyPlan& plan, cudaStream_t stream) {
  launch_copy(plan,
              {reachable_list(plan, destination, stream), reachable_list(plan, source, stream)},
              stream);
}

const std::byte* CopyEnqueuer::reachable_list(const CopyPlan& plan, Side end, cudaStream_t stream) {
  const IndexList& list = plan.start(end).indices;
  if (!list) return nullptr;
  std::size_t count = 1;
  for (const CopyPlan::Axis& axis : plan.axes())
    count += (axis.extent - 1) * axis.step[end].indices;
  const std::uintptr_t first = address_of(list.data);
  const std::size_t bytes = count * list.width;
  if (!is_pageable(examine({first, first + bytes}).memory_type)) return list.data;
  if (const std::byte* kept = try_keep(first, bytes)) return kept;

  std::byte* const scratch = lists_[end].reserve(bytes);
  by_host({address_of(scratch), first, bytes, 1}, MemoryType::pageable, stream,
          PayloadKind::indices);
  return scratch;
}

const std::byte* CopyEnqueuer::try_keep(std::uintptr_t address, std::size_t bytes) {
  if (bytes > largest_kept) return nullptr;
  if (!kept_) {
    kept_ = allocate_pinned(4 * largest_kept);
    kept_ring_ = {kept_.get(), 4 * largest_kept};
  }
  const Ring::Slot place = kept_ring_.next(bytes);
  const SequenceNumber next_mark = events_.latest() + 1;
  if (place.predecessor == next_mark || !events_.has_passed(place.predecessor)) return nullptr;
  kept_ring_.take(bytes, next_mark);
  std::memcpy(place.memory.data(), to_pointer(address), bytes);
  return place.memory.data();
}

}  // namespace transom::detail::gpu
