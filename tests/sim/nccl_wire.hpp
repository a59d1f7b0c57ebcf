/// \file
/// How simulated NCCL moves bytes between processes.
#pragma once

#include "sim/memory.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

namespace transom::sim {

/// One way between two ranks. It holds one piece of one message at a time.
struct Wire {
  std::atomic<bool> is_full;
  std::size_t message_bytes;
  std::array<std::byte, std::size_t{1} << 20U> piece;
};

/// The memory that all ranks of a communicator share.
struct Harbour {
  static constexpr std::size_t most_ranks = 8;

  struct Member {
    std::atomic<bool> has_joined;
    std::atomic<bool> is_finalizing;
    std::atomic<bool> is_aborting;
    std::size_t host;
    int device;
  };

  std::array<Member, most_ranks> members;
  std::array<std::array<Wire, most_ranks>, most_ranks> wires;  ///< By sender, and by receiver.
};

/// A send or a receive. As NCCL promises no buffering, a send ends only when all has been received.
struct Passage {
  /// Moves a piece if it can. Returns whether it is complete. Throws Fault.
  bool advance(Bus& bus) {
    const std::size_t count = std::min(bytes - moved, wire->piece.size());
    if (sends && !wire->is_full && moved < bytes) {
      std::memcpy(wire->piece.data(), bus.reach(address + moved, count), count);
      wire->message_bytes = bytes;
      moved += count;
      wire->is_full = true;
    } else if (!sends && wire->is_full && moved < bytes) {
      if (wire->message_bytes != bytes) {
        throw Fault{"a receive of " + std::to_string(bytes) + " bytes met a send of " +
                    std::to_string(wire->message_bytes)};
      }
      std::memcpy(bus.reach(address + moved, count), wire->piece.data(), count);
      moved += count;
      wire->is_full = false;
    }
    return moved == bytes && (!sends || !wire->is_full);
  }

  Wire* wire;
  bool sends;
  std::uintptr_t address;
  std::size_t bytes;
  std::size_t moved = 0;
};

}  // namespace transom::sim
