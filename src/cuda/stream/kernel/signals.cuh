#pragma once

#include "cuda/stream/kernel/signals.hpp"

namespace transom::detail::gpu {

__device__ inline void run(const Notify& launch) { notify(launch.sender); }

__device__ inline void run(const WaitForSignal& launch) {
  wait(launch.signal, launch.count, launch.kind);
}

__device__ inline NeighbourSlot& slot_of(const Neighbours& neighbours, std::uint32_t index) {
  return at<NeighbourSlot>(neighbours.rounds + sizeof(Rounds) + index * sizeof(NeighbourSlot));
}

/// All threads of one block call these two.
__device__ inline void signal_neighbours(const Neighbours& neighbours, std::uint64_t round) {
  for (std::uint32_t i = threadIdx.x; i < neighbours.count; i += blockDim.x) {
    auto& theirs = at<NeighbourSlot>(slot_of(neighbours, i).theirs);
    store(theirs.signatures[round % 2], neighbours.signature);
    __threadfence_system();
    store(theirs.round, round);
  }
}

__device__ inline void await_neighbours(const WaitForNeighbours& launch, std::uint64_t round) {
  const std::uintptr_t report = launch.watch.report;
  for (std::uint32_t i = threadIdx.x; i < launch.neighbours.count; i += blockDim.x) {
    const NeighbourSlot& slot = slot_of(launch.neighbours, i);
    spin_until(launch.watch, slot.node_rank,
               [&] { return load(slot.round) >= round || load(slot.is_closed) != 0; });
    if (load(slot.round) < round) give_up(report, KernelReport::plan_closed, slot.node_rank);
    if (load(slot.signatures[round % 2]) != launch.neighbours.signature)
      give_up(report, KernelReport::fields_differ, slot.node_rank);
  }
}

__device__ inline void run(const WaitForNeighbours& launch) {
  await_neighbours(launch, at<Rounds>(launch.neighbours.rounds).begun);
}

__device__ inline void run(const Barrier& launch) {
  auto& rounds = at<Rounds>(launch.neighbours.rounds);
  const std::uint64_t round = rounds.ended + 1;
  signal_neighbours(launch.neighbours, round);
  __syncthreads();  // or a thread that spins could keep another from signalling
  await_neighbours(launch, round);
  if (threadIdx.x == 0) rounds.ended = round;
}

}  // namespace transom::detail::gpu
