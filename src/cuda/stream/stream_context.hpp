#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/stream/copy_enqueuer.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/event_ring.hpp"

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::gpu {

/// A CUDA stream with its events and scratch memory. Only one thread at a time may enqueue.
class StreamContext final : public CompletionSource {
 public:
  explicit StreamContext(DeviceEnv& env) : env_(env), enqueuer_(env.shared_errors, events_) {}

  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] EventRing& events() noexcept { return events_; }

  void copy(const CopyPlan& plan, const MemoryTypes& types, Operation operation = {}) {
    enqueuer_.copy(plan, types, operation, handle_);
  }
  SequenceNumber record() {
    BufferRefs none;
    return events_.record(handle_, none);
  }

  /// The buffers in `refs` stay alive until the stream has passed the end of the request.
  void begin_request(BufferRefs&& refs) { refs_.take_from(refs); }
  SequenceNumber end_request() { return events_.record(handle_, refs_); }

  /// Ends a request that a failure has cut short, after whatever it has enqueued, if CUDA allows.
  void abandon_request() noexcept;

  /// Runs `work` with a stream of the library's in place of this one, ordered after it. This is
  /// needed outside an engine's calls, when its stream may be destroyed or be another thread's.
  void on_side_stream(const std::function<void()>& work);

  /// Makes the stream's later work wait for the side stream.
  void rejoin() {
    if (side_sequence_ != 0) events_.make_wait(handle_, std::exchange(side_sequence_, 0));
  }

  /// Blocks the host until the stream has passed `sequence`, or all work that is in it now.
  void await(SequenceNumber sequence);
  void synchronize() { await(record()); }

  /// After the area has failed, waits until none of the stream's work can run any more. Returns
  /// false if the stream may instead be stuck on an event of a lost GPU.
  [[nodiscard]] bool drain_after_error();

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override { wait(rank, sequence); }

 private:
  friend class StreamPool;

  DeviceEnv& env_;
  Stream own_stream_;
  Stream side_stream_;
  cudaStream_t handle_ = nullptr;
  SequenceNumber side_sequence_ = 0;
  EventRing events_;
  CopyEnqueuer enqueuer_;
  BufferRefs refs_;
};

/// Owns an area's StreamContexts. They live as long as the area, so pointers to them stay valid,
/// and an engine that reuses an earlier engine's context allocates and frees nothing.
class StreamPool {
 public:
  explicit StreamPool(DeviceEnv& env) : env_(env) {}

  /// Returns a context with a new stream of the library's.
  [[nodiscard]] StreamContext& make();

  /// Returns a context for an application's stream. Give it back once its last event has passed.
  [[nodiscard]] StreamContext& borrow(cudaStream_t handle);
  void release(StreamContext& stream);

  /// Selects the library's own streams, or all.
  enum class Which : bool { own, all };

  /// Blocks the host until those streams have passed their latest events.
  void await(Which which);

  void drain_after_error(Which which);

  /// Whether all streams have passed their latest events. Throws if the GPU has failed.
  [[nodiscard]] bool are_idle();

 private:
  [[nodiscard]] StreamContext& add();
  [[nodiscard]] StreamContext* at(std::size_t index);

  DeviceEnv& env_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<StreamContext>> all_;
  std::vector<StreamContext*> spare_;
};

}  // namespace transom::detail::gpu
