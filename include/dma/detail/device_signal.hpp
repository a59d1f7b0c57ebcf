/// \file
/// A signal as words in device memory. nvcc may compile this as C++17.
///
/// Each sender has a word of its own on each rank of its node, to which it stores its running
/// count. That needs no atomics between GPUs, which PCIe lacks. All counts are on the device, so a
/// graph that is replayed counts by itself.
#pragma once

#include <transom/dma/detail/device_spin.hpp>

#include <cstdint>

namespace transom::detail::gpu {

/// One sender's way to one target.
struct SignalSender {
  std::uintptr_t sent;     ///< On the sender.
  std::uintptr_t arrived;  ///< On the target.
};

/// A signal on this rank.
struct SignalReceiver {
  std::uintptr_t arrived;  ///< A word for each rank of the node.
  std::uintptr_t awaited;  ///< The highest count that has been waited for.
  SpinWatch watch;
};

/// Whether a wait counts from 0, or from the highest count that has been waited for.
enum class Count : bool { total, further };

#ifdef TRANSOM_DETAIL_DEVICE_CODE

/// Adds 1 to the signal, with release ordering. Threads that do so at once may store their counts
/// out of order, so each stores again until it has stored the latest.
__device__ inline void notify(const SignalSender& sender) {
  auto& sent = at<std::uint64_t>(sender.sent);
  __threadfence();
  std::uint64_t stored = 0;
  for (std::uint64_t latest = atomicAdd(as_atomic(sent), 1) + 1; latest != stored;
       latest = load(sent)) {
    __threadfence_system();
    store(at<std::uint64_t>(sender.arrived), stored = latest);
    __threadfence_system();
  }
}

__device__ inline void wait(const SignalReceiver& signal, std::uint64_t count, Count kind) {
  unsigned long long* const awaited = as_atomic(at<std::uint64_t>(signal.awaited));
  if (kind == Count::further) {
    count += atomicAdd(awaited, count);
  } else {
    atomicMax(awaited, count);
  }
  const std::uint64_t* const arrived = &at<std::uint64_t>(signal.arrived, signal.watch.node_ranks);
  spin_until(signal.watch, SpinWatch::any_rank, [&] {
    std::uint64_t sum = 0;
    for (std::uint32_t rank = 0; rank < signal.watch.node_ranks; ++rank) sum += load(arrived[rank]);
    return sum >= count;
  });
}

#endif

}  // namespace transom::detail::gpu
