#include "cuda/stream/event_ring.hpp"

namespace transom::detail::gpu {

EventRing::EventRing() {
  for (Point& one : ring_) one.event = make_event();
}

SequenceNumber EventRing::record(cudaStream_t stream, BufferRefs& refs) {
  const std::scoped_lock lock(mutex_);
  const bool has_room = end_ - oldest_ < ring_.size() || pass(ring_.size() / 2) || pass(1);
  Point& newest = point(has_room ? end_ : end_ - 1);
  TRANSOM_CUDA(cudaEventRecord, newest.event.get(), stream);
  if (has_room) ++end_;
  newest.refs.take_from(refs);
  return newest.sequence = ++latest_;
}

bool EventRing::has_passed(SequenceNumber sequence) {
  const std::scoped_lock lock(mutex_);
  while (passed_ < sequence) {
    if (!pass(1)) return false;
  }
  return true;
}

SequenceNumber EventRing::latest() {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

void EventRing::make_wait(cudaStream_t follower, SequenceNumber sequence) {
  const std::scoped_lock lock(mutex_);
  if (passed_ >= sequence) return;
  std::size_t number = oldest_;
  while (point(number).sequence < sequence) ++number;
  TRANSOM_CUDA(cudaStreamWaitEvent, follower, point(number).event.get(), 0);
}

void EventRing::drop_refs() {
  const std::scoped_lock lock(mutex_);
  for (Point& one : ring_) one.refs.clear();
}

bool EventRing::pass(std::size_t count) {
  if (!has_happened(point(oldest_ + count - 1).event.get())) return false;
  for (; count > 0; --count, ++oldest_) {
    passed_ = point(oldest_).sequence;
    point(oldest_).refs.clear();
  }
  return true;
}

}  // namespace transom::detail::gpu
