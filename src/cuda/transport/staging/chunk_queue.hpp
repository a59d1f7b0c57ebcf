#pragma once

#include "core/util/byte_buffer.hpp"
#include "cuda/runtime/error_state.hpp"
#include "mpi/comm/messages.hpp"

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>

namespace transom::detail::gpu {

/// The MPI half of a Pipeline: it sends or receives numbered chunks in order, once the stream is
/// ready for them. It never calls CUDA, so it can run while every stream waits for it. Any thread
/// that may enter MPI may call it.
///
/// Once the area has failed it waits for nothing, and opens its gate. It still matches every
/// message: it sends empty ones, which fail the receiver, and discards what it receives.
class ChunkQueue {
 public:
  /// The counters that the queue shares with the stream, in pinned memory.
  struct Counts {
    alignas(64) std::atomic<std::uint64_t> ready;  ///< Chunks that the stream has finished with.
    alignas(64) std::atomic<std::uint64_t> done;   ///< Chunks that MPI has finished with.
  };

  enum class Role : std::uint8_t { sends, receives };

  /// `counts` may be null only if the area has failed.
  ChunkQueue(Role role, const Envelope& peer, Counts* counts, ErrorState& errors)
      : role_(role), peer_(peer), counts_(counts), errors_(errors) {}

  [[nodiscard]] Counts& counts() const noexcept { return *counts_; }

  /// Adds a chunk of at least one byte, which may start once `ready` has reached `needs_ready`.
  void push(std::span<std::byte> memory, std::uint64_t needs_ready);

  /// Returns whether anything started or finished.
  bool advance();

  /// Fails the area if no chunk finishes for `timeout`. One thread calls it after each `advance`.
  void fail_if_still_for(std::chrono::nanoseconds timeout);

  [[nodiscard]] std::uint64_t pushed() const noexcept { return pushed_; }
  [[nodiscard]] std::uint64_t started() const noexcept { return started_; }
  [[nodiscard]] std::uint64_t finished() const noexcept { return finished_; }
  [[nodiscard]] bool is_idle() const noexcept { return finished_ == pushed_; }

 private:
  struct Chunk {
    std::span<std::byte> memory;
    std::uint64_t needs_ready;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  [[nodiscard]] bool try_start(Chunk& chunk);
  [[nodiscard]] bool try_finish(Chunk& chunk);

  Role role_;
  Envelope peer_;
  Counts* counts_;
  ErrorState& errors_;

  std::mutex mutex_;
  std::deque<Chunk> chunks_;  // the unfinished ones
  std::atomic<std::uint64_t> pushed_ = 0;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  ByteBuffer discarded_;

  std::optional<std::uint64_t> last_seen_;  // the value of `finished_` at `still_since_`
  std::chrono::steady_clock::time_point still_since_;
};

}  // namespace transom::detail::gpu
