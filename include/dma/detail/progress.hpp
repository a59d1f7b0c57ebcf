#pragma once

#include <transom/export.hpp>

#include <atomic>
#include <cstdint>

namespace transom::detail {

/// What the process owes to other ranks. Null unless some area needs MPI, or is being given up.
TRANSOM_EXPORT extern std::atomic<void (*)()> progress_step;

/// This thread's calls until it next looks to them, which sets this anew. It is `__thread`, as a
/// `thread_local` of another file may cost a call.
[[gnu::tls_model(
    "initial-exec")]] TRANSOM_EXPORT extern __thread std::uint32_t calls_until_progress;

/// For a call that has no need to wait, so that a loop of such calls starves no peer.
inline void make_progress() {
  const auto step = progress_step.load(std::memory_order_relaxed);
  if (step != nullptr && --calls_until_progress == 0) [[unlikely]] {
    step();
  }
}

}  // namespace transom::detail
