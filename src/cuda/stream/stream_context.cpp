#include "cuda/stream/stream_context.hpp"

namespace transom::detail::gpu {

void StreamContext::await(SequenceNumber sequence) {
  env_.wait_until(
      PollMode::mpi, [&] { return events_.has_passed(sequence); }, own_stream);
}

void StreamContext::on_side_stream(const std::function<void()>& work) {
  if (!side_stream_) side_stream_ = make_stream();
  events_.make_wait(side_stream_.get(), events_.latest());
  const auto restore = [usual = std::exchange(stream_, side_stream_.get())](StreamContext* queue) {
    queue->stream_ = usual;
    queue->side_sequence_ = queue->events_.latest();
  };
  const std::unique_ptr<StreamContext, decltype(restore)> detour(this, restore);
  work();
}

void StreamContext::abandon_request() noexcept {
  try {
    const DeviceScope scope(env_.device);
    end_request();
  } catch (const CudaError&) {  // so nothing runs any more
  }
}

bool StreamContext::drain_after_error() {
  const ScopedProgressPriority priority(*env_.progress_source);
  bool is_dry = false;
  env_.team.wait_to_the_end(own_stream, [&] {
    try {
      const DeviceScope scope(env_.device);
      is_dry = events_.has_passed(events_.latest());
    } catch (const CudaError&) {
      env_.errors.lose_context();
      env_.team.progress();
      is_dry = true;
    }
    return is_dry || env_.errors.is_past_deadline();
  });
  return is_dry;
}

bool StreamContext::test(int /*rank*/, SequenceNumber sequence) {
  return env_.guard([&] {
    env_.team.progress();
    const bool has_passed = events_.has_passed(sequence);
    env_.errors.check();
    return has_passed;
  });
}

void StreamContext::wait(int /*rank*/, SequenceNumber sequence) {
  env_.guard([&] { await(sequence); });
}

StreamContext& StreamPool::make() {
  StreamContext& queue = add();
  queue.own_stream_ = make_stream();
  queue.stream_ = queue.own_stream_.get();
  return queue;
}

StreamContext& StreamPool::borrow(cudaStream_t stream) {
  std::unique_lock lock(mutex_);
  StreamContext* queue = nullptr;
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

void StreamPool::give_back(StreamContext& queue) {
  queue.events_.drop_refs();
  queue.refs_.clear();
  const std::scoped_lock lock(mutex_);
  spare_.push_back(&queue);
}

void StreamPool::await(Which which) {
  for (std::size_t i = 0; StreamContext* const queue = at(i); ++i) {
    if (which == Which::all || queue->own_stream_) queue->await(queue->events_.latest());
  }
}

void StreamPool::drain_after_error(Which which) {
  for (std::size_t i = 0; StreamContext* const queue = at(i); ++i) {
    if (which == Which::all || queue->own_stream_) static_cast<void>(queue->drain_after_error());
  }
}

bool StreamPool::are_idle() {
  bool are_all = true;
  for (std::size_t i = 0; StreamContext* const queue = at(i); ++i) {
    are_all = queue->events_.has_passed(queue->events_.latest()) && are_all;
  }
  return are_all;
}

StreamContext& StreamPool::add() {
  const auto queue = std::make_shared<StreamContext>(env_);
  CompletionSource::publish(queue);
  const std::scoped_lock lock(mutex_);
  all_.push_back(queue);
  spare_.reserve(all_.size());
  return *queue;
}

StreamContext* StreamPool::at(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  return index < all_.size() ? all_[index].get() : nullptr;
}

}  // namespace transom::detail::gpu
