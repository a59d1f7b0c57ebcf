#include "cuda/stream/stream_context.hpp"

namespace transom::detail::gpu {

void Queue::await(Ticket ticket) {
  site_.wait_until(
      Awaited::mpi, [&] { return timeline_.has_passed(ticket); }, own_stream);
}

void Queue::aside(const std::function<void()>& work) {
  if (!side_stream_) side_stream_ = make_stream();
  timeline_.lead(side_stream_.get(), timeline_.latest());
  const auto restore = [usual = std::exchange(stream_, side_stream_.get())](Queue* queue) {
    queue->stream_ = usual;
    queue->aside_ = queue->timeline_.latest();
  };
  const std::unique_ptr<Queue, decltype(restore)> detour(this, restore);
  work();
}

void Queue::abandon_request() noexcept {
  try {
    const DeviceScope scope(site_.device);
    end_request();
  } catch (const CudaError&) {  // so nothing runs any more
  }
}

bool Queue::run_dry() {
  const Favour favour(*site_.service);
  bool is_dry = false;
  site_.team.wait_to_the_end(own_stream, [&] {
    try {
      const DeviceScope scope(site_.device);
      is_dry = timeline_.has_passed(timeline_.latest());
    } catch (const CudaError&) {
      site_.health.lose_context();
      site_.team.drive();
      is_dry = true;
    }
    return is_dry || site_.health.is_hopeless();
  });
  return is_dry;
}

bool Queue::test(int /*rank*/, Ticket ticket) {
  return site_.guard([&] {
    site_.team.drive();
    const bool has_passed = timeline_.has_passed(ticket);
    site_.health.check();
    return has_passed;
  });
}

void Queue::wait(int /*rank*/, Ticket ticket) {
  site_.guard([&] { await(ticket); });
}

Queue& Queues::make() {
  Queue& queue = add();
  queue.own_stream_ = make_stream();
  queue.stream_ = queue.own_stream_.get();
  return queue;
}

Queue& Queues::borrow(cudaStream_t stream) {
  std::unique_lock lock(mutex_);
  Queue* queue = nullptr;
  if (spare_.empty()) {
    lock.unlock();
    queue = &add();
  } else {
    queue = spare_.back();
    spare_.pop_back();
  }
  queue->stream_ = stream;
  return *queue;
}

void Queues::give_back(Queue& queue) {
  queue.timeline_.drop_pins();
  queue.pins_.clear();
  const std::scoped_lock lock(mutex_);
  spare_.push_back(&queue);
}

void Queues::await(Which which) {
  for (std::size_t i = 0; Queue* const queue = at(i); ++i) {
    if (which == Which::all || queue->own_stream_) queue->await(queue->timeline_.latest());
  }
}

void Queues::run_dry(Which which) {
  for (std::size_t i = 0; Queue* const queue = at(i); ++i) {
    if (which == Which::all || queue->own_stream_) static_cast<void>(queue->run_dry());
  }
}

bool Queues::are_idle() {
  bool are_all = true;
  for (std::size_t i = 0; Queue* const queue = at(i); ++i) {
    are_all = queue->timeline_.has_passed(queue->timeline_.latest()) && are_all;
  }
  return are_all;
}

Queue& Queues::add() {
  const auto queue = std::make_shared<Queue>(site_);
  Tracker::list(queue);
  const std::scoped_lock lock(mutex_);
  all_.push_back(queue);
  spare_.reserve(all_.size());
  return *queue;
}

Queue* Queues::at(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  return index < all_.size() ? all_[index].get() : nullptr;
}

}  // namespace transom::detail::gpu
