#pragma once

#include "core/util/buffer_refs.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/dma/request.hpp>

#include <array>
#include <mutex>

namespace transom::detail::gpu {

/// Tracks numbered points in a stream with a fixed ring of events. If the stream is a whole ring
/// behind, `record` moves the newest event on, so it never waits. Thread-safe.
class EventRing {
 public:
  EventRing();

  /// Returns a number for all work now in the stream, and holds `refs` until that work is done.
  SequenceNumber record(cudaStream_t stream, BufferRefs& refs);

  [[nodiscard]] bool has_passed(SequenceNumber sequence);
  [[nodiscard]] SequenceNumber latest();

  /// Makes the later work of another stream wait for the point `sequence`.
  void make_wait(cudaStream_t follower, SequenceNumber sequence);

  /// Releases all buffers. Nothing in the stream may touch them any more.
  void drop_refs();

 private:
  struct Point {
    Event event;
    SequenceNumber sequence = 0;
    BufferRefs refs;
  };

  [[nodiscard]] Point& point(std::size_t number) { return ring_[number % ring_.size()]; }

  /// Frees that many of the oldest points if the stream has passed them all, at the cost of a
  /// query.
  [[nodiscard]] bool pass(std::size_t count);

  std::mutex mutex_;
  std::array<Point, 32> ring_;
  std::size_t oldest_ = 0;
  std::size_t end_ = 0;
  SequenceNumber latest_ = 0;
  SequenceNumber passed_ = 0;
};

}  // namespace transom::detail::gpu
