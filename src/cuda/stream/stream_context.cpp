#include "cuda/stream/stream_context.hpp"

namespace transom::detail::gpu {

void StreamContext::await(SequenceNumber sequence) {
  env_.wait_until(
      PollMode::mpi, [&] { return events_.has_passed(sequence); }, own_stream);
}

void StreamContext::on_side_stream(const std::function<void()>& work) {
  if (!side_stream_) side_stream_ = make_stream();
  events_.make_wait(side_stream_.get(), events_.latest());
  const auto restore = [usual = std::exchange(handle_, side_stream_.get())](StreamContext* stream) {
    stream->handle_ = usual;
    stream->side_sequence_ = stream->events_.latest();
  };
  const std::unique_ptr<StreamContext, decltype(restore)> guard(this, restore);
  work();
}

void StreamContext::abandon_request() noexcept {
  try {
    const DeviceScope scope(env_.device);
    end_request();
  } catch (const CudaError&) {  // the GPU has failed, so nothing runs any more
  }
}

bool StreamContext::drain_after_error() {
  const ScopedProgressPriority priority(*env_.progress_source);
  bool is_drained = false;
  env_.team.wait_to_the_end(own_stream, [&] {
    try {
      const DeviceScope scope(env_.device);
      is_drained = events_.has_passed(events_.latest());
    } catch (const CudaError&) {
      env_.errors.lose_context();
      env_.team.progress();
      is_drained = true;
    }
    return is_drained || env_.errors.is_past_deadline();
  });
  return is_drained;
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
  StreamContext& stream = add();
  stream.own_stream_ = make_stream();
  stream.handle_ = stream.own_stream_.get();
  return stream;
}

StreamContext& StreamPool::borrow(cudaStream_t handle) {
  std::unique_lock lock(mutex_);
  StreamContext* stream = nullptr;
  if (spare_.empty()) {
    lock.unlock();
    stream = &add();
  } else {
    stream = spare_.back();
    spare_.pop_back();
  }
  stream->handle_ = handle;
  return *stream;
}

void StreamPool::release(StreamContext& stream) {
  stream.events_.drop_refs();
  stream.refs_.clear();
  const std::scoped_lock lock(mutex_);
  spare_.push_back(&stream);
}

void StreamPool::await(Which which) {
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    if (which == Which::all || stream->own_stream_) stream->await(stream->events_.latest());
  }
}

void StreamPool::drain_after_error(Which which) {
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    if (which == Which::all || stream->own_stream_) static_cast<void>(stream->drain_after_error());
  }
}

bool StreamPool::are_idle() {
  bool are_all = true;
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    are_all = stream->events_.has_passed(stream->events_.latest()) && are_all;
  }
  return are_all;
}

StreamContext& StreamPool::add() {
  const auto stream = std::make_shared<StreamContext>(env_);
  CompletionSource::publish(stream);
  const std::scoped_lock lock(mutex_);
  all_.push_back(stream);
  spare_.reserve(all_.size());
  return *stream;
}

StreamContext* StreamPool::at(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  return index < all_.size() ? all_[index].get() : nullptr;
}

}  // namespace transom::detail::gpu
