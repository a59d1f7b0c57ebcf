#pragma once

#include <atomic>
#include <cstdint>

namespace transom::detail {

/// What the process owes to other ranks. Null unless some area needs MPI, or is being given up.
extern std::atomic<void (*)()> chores;

/// This thread's calls until it next looks to them, which sets this anew. It is `__thread`, as a
/// `thread_local` of another file may cost a call.
[[gnu::tls_model("initial-exec")]] extern __thread std::uint32_t calls_until_chores;

/// For a call that has no need to wait, so that a loop of such calls starves no peer.
inline void make_progress() {
  const auto step = chores.load(std::memory_order_relaxed);
  if (step != nullptr && --calls_until_chores == 0) [[unlikely]] {
    step();
  }
}

}  // namespace transom::detail
