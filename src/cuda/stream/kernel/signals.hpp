/// \file
/// The arguments of the kernels that only signal or wait. Each runs as one block.
#pragma once

#include <transom/dma/detail/device_signal.hpp>

#include <cstdint>

namespace transom::detail::gpu {

struct Notify {
  SignalSender sender;
};

struct WaitForSignal {
  SignalReceiver signal;
  std::uint64_t count;
  Count kind;
};

/// In device memory: the counts of a fence or a plan, in each round of which a rank signals all its
/// neighbours and waits for them all. A NeighbourSlot for each neighbour follows it.
///
/// No kernel reads the count that it advances, as its blocks may start at any time.
struct alignas(64) Rounds {
  std::uint64_t begun;
  std::uint64_t ended;
  std::uint64_t blocks_done;  ///< Of the kernel that begins a round.
};

struct alignas(64) NeighbourSlot {
  std::uintptr_t theirs;  ///< The neighbour's slot for this rank.
  std::uint32_t node_rank;

  // The neighbour writes these.
  std::uint64_t round;
  std::uint64_t signatures[2];  ///< Of even and odd rounds, as it may be one round ahead.
  std::uint64_t is_closed;
};

struct Neighbours {
  std::uintptr_t rounds;
  std::uint32_t count;
  std::uint64_t signature;  ///< Of this round's fields, on which all must agree.
};

/// Waits until all neighbours have signalled the round that has begun.
struct WaitForNeighbours {
  Neighbours neighbours;
  SpinWatch watch;
};

/// A whole round.
struct Barrier : WaitForNeighbours {};

}  // namespace transom::detail::gpu
