#pragma once

#include <transom/export.hpp>

#include <atomic>
#include <cstdint>

namespace transom::detail {

/// Makes progress on all areas. Null unless some area needs MPI, or is being torn down.
TRANSOM_EXPORT extern std::atomic<void (*)()> progress_step;

/// The number of calls until this thread next runs `progress_step`, which resets it. It is
/// `__thread`, because reading a `thread_local` of another file may cost a function call.
TRANSOM_STATIC_TLS TRANSOM_EXPORT extern __thread std::uint32_t calls_until_progress;

/// Makes progress now and then, so that a loop of calls that return at once cannot starve a peer.
inline void make_progress() {
  const auto step = progress_step.load(std::memory_order_relaxed);
  if (step != nullptr && --calls_until_progress == 0) [[unlikely]] {
    step();
  }
}

}  // namespace transom::detail
