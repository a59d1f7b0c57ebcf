#include "cuda/stream/stream_context.hpp"

#include <atomic>
#include <cstring>

namespace transom::detail::gpu {

StreamUser StreamUser::new_engine() noexcept {
  static std::atomic<std::uint64_t> engines = 0;
  return {EngineId{++engines}};
}

StreamContext::CallScope::CallScope(StreamContext& stream, const char* call) : stream_(stream) {
  stream.call_ = call;
  stream.graph_ = graph_of(stream.trunk_, call);
  if (stream.is_capturing()) stream.env_.has_untracked_work = true;
}

StreamContext::CallScope::~CallScope() {
  if (std::exchange(stream_.graph_, nullptr) != nullptr) stream_.refs_.clear();
}

SequenceNumber StreamContext::end_request() {
  if (!is_capturing()) return events_.record(handle_, refs_);
  if (!refs_.empty()) retain_in_graph(std::make_shared<BufferRefs>(std::exchange(refs_, {})));
  return in_a_graph;
}

/// It goes through pinned memory, as CUDA would wait in a copy of any other without making
/// progress.
void StreamContext::copy_aside(std::uintptr_t to, std::uintptr_t from, std::size_t bytes,
                               Side on_device) {
  if (!side_stream_) side_stream_ = make_stream();
  constexpr std::size_t most = 256 * kib;
  for (std::size_t done = 0; done < bytes; done += most) {
    const std::size_t count = std::min(most, bytes - done);
    std::byte* const pinned = aside_.reserve(count);
    std::array ends{to_pointer(to + done), to_pointer(from + done)};
    std::byte* const on_host = std::exchange(ends[opposite(on_device)], pinned);
    if (on_device == destination) std::memcpy(pinned, on_host, count);
    TRANSOM_CUDA(cudaMemcpyAsync, ends[destination], ends[source], count, cudaMemcpyDefault,
                 side_stream_.get());
    env_.wait_until(
        PollMode::memory, [this] { return is_idle(side_stream_.get()); }, own_stream);
    if (on_device == source) std::memcpy(on_host, pinned, count);
  }
}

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

void StreamContext::order(cudaStream_t leader, cudaStream_t follower) {
  TRANSOM_CUDA(cudaEventRecord, link_.get(), leader);
  TRANSOM_CUDA(cudaStreamWaitEvent, follower, link_.get(), 0);
}

/// A branch is part of a capture until that ends, and may have passed to another plan by then.
void StreamContext::fork() {
  if (!is_in_capture(branch_.get(), nullptr) && !is_in_capture(branch_.get(), graph_)) return;
  order(trunk_, branch_.get());
  handle_ = branch_.get();
}

void StreamContext::join() {
  if (is_capturing() && !is_in_capture(handle_, graph_))
    refuse_capture(call_, "it was started in another. Capture start and finish into one graph");
  order(std::exchange(handle_, trunk_), trunk_);
}

void StreamContext::abandon_branch() noexcept {
  if (!is_forked()) return;
  try {
    const DeviceScope scope(env_.device);
    if (is_in_capture(handle_, graph_of(trunk_, call_))) join();
  } catch (const Error&) {  // as in `abandon_request`
  }
}

void StreamContext::abandon_captured_branch() noexcept {
  try {
    if (is_forked() && !is_in_capture(handle_, nullptr)) abandon_branch();
  } catch (const CudaError&) {  // the GPU has failed
  }
}

void StreamContext::abandon_request() noexcept {
  try {
    const DeviceScope scope(env_.device);
    if (graph_of(handle_, call_) == nullptr) end_request();
  } catch (const Error&) {  // the GPU or the capture has failed, so nothing runs any more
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

void StreamContext::require_enqueued(SequenceNumber sequence) {
  if (sequence != in_a_graph) return;
  throw InvalidState(
      "a request that was captured into a CUDA graph cannot be tested or waited for. Synchronize "
      "the stream in which the graph is launched");
}

bool StreamContext::test(int /*rank*/, SequenceNumber sequence) {
  require_enqueued(sequence);
  return env_.guard([&] {
    env_.team.progress();
    const bool has_passed = events_.has_passed(sequence);
    env_.errors.check();
    return has_passed;
  });
}

void StreamContext::wait(int /*rank*/, SequenceNumber sequence) {
  require_enqueued(sequence);
  env_.guard([&] { await(sequence); });
}

StreamContext& StreamPool::make() {
  StreamContext& stream = add();
  stream.own_stream_ = make_stream();
  stream.handle_ = stream.trunk_ = stream.own_stream_.get();
  return stream;
}

StreamContext& StreamPool::borrow(cudaStream_t handle, StreamUser user) {
  std::unique_lock lock(mutex_);
  StreamContext* stream = nullptr;
  if (spare_.empty()) {
    lock.unlock();
    stream = &add();
    lock.lock();
  } else {
    stream = spare_.back();
    spare_.pop_back();
  }
  stream->handle_ = stream->trunk_ = handle;
  stream->user_ = user;
  return *stream;
}

void StreamPool::release(StreamContext& stream) {
  stream.events_.drop_refs();
  stream.refs_.clear();
  const std::scoped_lock lock(mutex_);
  stream.user_ = {};
  spare_.push_back(&stream);
}

void StreamPool::add_branch(StreamContext& stream) {
  if (stream.branch_) return;
  Stream branch = make_urgent_stream();
  const std::scoped_lock lock(mutex_);
  stream.branch_ = std::move(branch);
}

void StreamPool::follow_branches(StreamContext& spinner) {
  if (!spinner.is_capturing()) return;
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<StreamContext>& other : all_) {
    if (other->branch_ && is_in_capture(other->branch_.get(), spinner.graph_))
      spinner.order(other->branch_.get(), spinner.handle_);
  }
}

void StreamPool::await(Which which) {
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    if (which == Which::all || stream->own_stream_) stream->await(stream->events_.latest());
  }
}

void StreamPool::await_plans_of(EngineId engine) {
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    std::unique_lock lock(mutex_);
    if (!stream->user_.is_plan_of(engine)) continue;
    const SequenceNumber latest = stream->events_.latest();
    lock.unlock();
    stream->await(latest);
  }
}

void StreamPool::drain_after_error(Which which) {
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i) {
    if (which == Which::all || stream->own_stream_) static_cast<void>(stream->drain_after_error());
  }
}

bool StreamPool::are_idle() {
  bool are_all = true;
  for (std::size_t i = 0; StreamContext* const stream = at(i); ++i)
    are_all = stream->events_.has_passed(stream->events_.latest()) && are_all;
  // With no event to ask about, a query of the area's own stream shows whether a graph has lost the
  // GPU.
  if (env_.has_untracked_work) static_cast<void>(is_idle(at(0)->trunk_));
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
