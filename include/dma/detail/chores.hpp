#pragma once

#include <atomic>

namespace transom::detail {

/// What the process owes to other ranks. Null unless some area needs MPI, or is being given up.
extern std::atomic<void (*)()> chores;

/// For a call that has no need to wait, so that a loop of such calls starves no peer.
inline void make_progress() {
  if (const auto step = chores.load(std::memory_order_relaxed)) [[unlikely]] {
    step();
  }
}

}  // namespace transom::detail
