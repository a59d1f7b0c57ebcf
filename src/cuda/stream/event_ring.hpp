#pragma once

#include "core/util/buffer_refs.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/dma/request.hpp>

#include <array>
#include <mutex>

namespace transom::detail::gpu {

/// Points in a stream, by a fixed ring of events. If the stream is a whole ring behind, the newest
/// point moves on with each further mark, so marking never waits. Any thread may call it.
class EventRing {
 public:
  EventRing();

  /// A ticket for all that is in the stream now. It takes `refs` over, until that has passed.
  SequenceNumber record(cudaStream_t stream, BufferRefs& refs);

  [[nodiscard]] bool has_passed(SequenceNumber sequence);
  [[nodiscard]] SequenceNumber latest();

  /// Makes another stream's later work follow a ticket.
  void make_wait(cudaStream_t follower, SequenceNumber sequence);

  /// For when nothing in the stream will touch them any more.
  void drop_refs();

 private:
  struct Point {
    Event event;
    SequenceNumber sequence = 0;
    BufferRefs refs;
  };

  [[nodiscard]] Point& point(std::size_t number) { return ring_[number % ring_.size()]; }
  [[nodiscard]] bool pass_oldest();

  std::mutex mutex_;
  std::array<Point, 32> ring_;
  std::size_t oldest_ = 0;
  std::size_t end_ = 0;
  SequenceNumber latest_ = 0;
  SequenceNumber passed_ = 0;
};

}  // namespace transom::detail::gpu
