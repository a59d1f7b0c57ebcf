/// \file
/// How a kernel waits for another rank, and how it gives up. nvcc may compile this as C++17.
#pragma once

#include <transom/dma/detail/device_intrinsics.hpp>

#include <cstdint>

namespace transom::detail::gpu {

/// What the kernels of a node know of one of its ranks. It is in shared, pinned memory, so that it
/// needs neither that rank's GPU nor the host of a rank that reads it.
struct alignas(64) Presence {
  enum Stage : std::uint64_t {
    working,
    closing,  ///< It is closing the area, and will enqueue nothing more.
    left      ///< Its GPU has also done all its work.
  };

  std::uint64_t has_failed;
  std::uint64_t stage;
  std::uint64_t spun_for;  ///< The age of a long spin on its GPU, in nanoseconds, or else 0.
  char cause[232];         ///< Of its failure, as the other ranks should name it.
};

/// Why a kernel has stopped the GPU. It is in pinned memory, which outlasts the context.
struct KernelReport {
  enum Cause : std::uint64_t {
    none,
    peer_failed,    ///< `value` is that peer's rank in the node, as for the next three.
    peer_left,      ///< It has closed the area, or entered `MPI_Finalize`.
    plan_closed,    ///< It has destroyed its plan.
    fields_differ,  ///< It has given a plan other fields.
    deadlock,       ///< All ranks spin, and are closing the area.
    timed_out,      ///< `limit` is the timeout, in nanoseconds.
    bad_index,      ///< `value` is an index, and `limit` the extent of its axis.
    bad_put         ///< `value` is the end of a kernel's put, and `limit` the size of its view.
  };

  std::uint64_t is_claimed;
  std::uint64_t cause;
  std::uint64_t value;
  std::uint64_t limit;
};

/// What every spin watches besides the word that it waits for.
struct SpinWatch {
  static constexpr std::uint32_t any_rank = UINT32_MAX;

  /// How often a spin reads the host's memory.
  static constexpr std::uint64_t period = 1'000'000;

  /// A signal may come from any rank. So once a rank has left, or all are closing, a wait for one
  /// gives up only when all that remain have spun for this long.
  static constexpr std::uint64_t grace = 5'000'000'000;

  std::uintptr_t report;
  std::uintptr_t presence;  ///< Of each rank of the node.
  std::uint64_t timeout;    ///< In nanoseconds, or 0 for none.
  std::uint32_t node_ranks;
  std::uint32_t node_rank;
};

#ifdef TRANSOM_DETAIL_DEVICE_CODE

/// CUDA's atomics take this type, which is not `std::uint64_t`.
__device__ inline unsigned long long* as_atomic(std::uint64_t& word) {
  return reinterpret_cast<unsigned long long*>(&word);
}

/// Stops the GPU, as a failed `assert` does. Going on would let later kernels work on wrong data,
/// and a program that only replays a graph would never find out.
__device__ inline void give_up(std::uintptr_t report_address, KernelReport::Cause cause,
                               std::uint64_t value, std::uint64_t limit = 0) {
  auto& report = at<KernelReport>(report_address);
  if (atomicCAS(as_atomic(report.is_claimed), 0, 1) == 0) {
    store(report.value, value);
    store(report.limit, limit);
    __threadfence_system();
    store(report.cause, cause);
  }
  while (load(report.cause) == KernelReport::none) relax();
  __threadfence_system();
  __trap();
}

/// Gives up if a spin of that age for `awaited` can never end, or has run out of time.
template <class Done>
__device__ void check_spin(const SpinWatch& watch, std::uint32_t awaited, std::uint64_t age,
                           const Done& is_done) {
  Presence* const ranks = &at<Presence>(watch.presence, watch.node_ranks);
  store(ranks[watch.node_rank].spun_for, age);
  std::uint32_t leaver = SpinWatch::any_rank;
  bool is_any_working = false;
  bool are_all_closing = true;
  for (std::uint32_t rank = 0; rank < watch.node_ranks; ++rank) {
    if (load(ranks[rank].has_failed) != 0) give_up(watch.report, KernelReport::peer_failed, rank);
    const std::uint64_t stage = load(ranks[rank].stage);
    are_all_closing = are_all_closing && stage != Presence::working;
    if (stage != Presence::left) {
      is_any_working = is_any_working || load(ranks[rank].spun_for) < SpinWatch::grace;
    } else if (leaver == SpinWatch::any_rank || rank == awaited) {
      leaver = rank;
    }
  }
  __threadfence_system();  // a rank's last signal comes before its leaving
  if (is_done()) return;
  if (leaver != SpinWatch::any_rank && (leaver == awaited || !is_any_working))
    give_up(watch.report, KernelReport::peer_left, leaver);
  if (are_all_closing && !is_any_working) give_up(watch.report, KernelReport::deadlock, 0);
  if (watch.timeout != 0 && age > watch.timeout)
    give_up(watch.report, KernelReport::timed_out, 0, watch.timeout);
}

/// Returns once `is_done`, with acquire ordering. `awaited` is a rank in the node, or `any_rank`.
template <class Done>
__device__ void spin_until(const SpinWatch& watch, std::uint32_t awaited, const Done& is_done) {
  if (!is_done()) {
    const std::uint64_t start = nanoseconds();
    std::uint64_t checked = 0;
    for (; !is_done(); relax()) {
      const std::uint64_t age = nanoseconds() - start;
      if (age - checked >= SpinWatch::period) check_spin(watch, awaited, checked = age, is_done);
    }
    if (checked != 0)
      store(at<Presence>(watch.presence + watch.node_rank * sizeof(Presence)).spun_for, 0);
  }
  __threadfence_system();
}

#endif

}  // namespace transom::detail::gpu
