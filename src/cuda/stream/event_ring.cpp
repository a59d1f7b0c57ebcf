#include "cuda/stream/event_ring.hpp"

namespace transom::detail::gpu {

Timeline::Timeline() {
  for (Point& one : ring_) one.event = make_event();
}

Ticket Timeline::mark(cudaStream_t stream, Pins& pins) {
  const std::scoped_lock lock(mutex_);
  const bool has_room = end_ - oldest_ < ring_.size() || pass_oldest();
  Point& newest = point(has_room ? end_ : end_ - 1);
  TRANSOM_CUDA(cudaEventRecord, newest.event.get(), stream);
  if (has_room) ++end_;
  newest.pins.take_from(pins);
  return newest.ticket = ++latest_;
}

bool Timeline::has_passed(Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  while (passed_ < ticket) {
    if (!pass_oldest()) return false;
  }
  return true;
}

Ticket Timeline::latest() {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

void Timeline::lead(cudaStream_t follower, Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  if (passed_ >= ticket) return;
  std::size_t number = oldest_;
  while (point(number).ticket < ticket) ++number;
  TRANSOM_CUDA(cudaStreamWaitEvent, follower, point(number).event.get(), 0);
}

void Timeline::drop_pins() {
  const std::scoped_lock lock(mutex_);
  for (Point& one : ring_) one.pins.clear();
}

bool Timeline::pass_oldest() {
  Point& oldest = point(oldest_);
  if (!has_happened(oldest.event.get())) return false;
  passed_ = oldest.ticket;
  oldest.pins.clear();
  ++oldest_;
  return true;
}

}  // namespace transom::detail::gpu
