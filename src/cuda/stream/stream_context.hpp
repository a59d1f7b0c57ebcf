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

/// A stream, and what the library keeps to work in it. One thread at a time enqueues.
class StreamContext final : public CompletionSource {
 public:
  explicit StreamContext(DeviceEnv& env) : env_(env), enqueuer_(env.shared_errors, events_) {}

  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] EventRing& events() noexcept { return events_; }

  void copy(const CopyPlan& plan, const MemoryTypes& types) {
    enqueuer_.copy(plan, types, handle_);
  }
  SequenceNumber record() {
    BufferRefs none;
    return events_.record(handle_, none);
  }

  /// The pins are kept until the stream has passed the request's end.
  void begin_request(BufferRefs&& refs) { refs_.take_from(refs); }
  SequenceNumber end_request() { return events_.record(handle_, refs_); }

  /// Ends one that a failure has cut short, if CUDA still allows.
  void abandon_request() noexcept;

  /// Has `work` enqueue on a stream of the library's, after all that is in this one. That is for
  /// outside an engine's calls, when its stream may be gone, or be another thread's.
  void on_side_stream(const std::function<void()>& work);

  /// Makes the stream's later work follow that.
  void rejoin() {
    if (side_sequence_ != 0) events_.make_wait(handle_, std::exchange(side_sequence_, 0));
  }

  /// Holds the host until a ticket has passed.
  void await(SequenceNumber sequence);

  /// Once the area has failed, waits until none of its work can run any more. Returns false if it
  /// may be waiting for a lost GPU instead.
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

/// All queues of an area. They last as long as it does, so others may keep pointers to them, and an
/// engine neither creates nor frees anything once another has gone before it.
class StreamPool {
 public:
  explicit StreamPool(DeviceEnv& env) : env_(env) {}

  /// On a new stream of the library's.
  [[nodiscard]] StreamContext& make();

  /// On a stream of the application's. It must have passed its last mark when it is given back.
  [[nodiscard]] StreamContext& borrow(cudaStream_t handle);
  void give_back(StreamContext& stream);

  /// Those on the library's streams, or all.
  enum class Which : bool { own, all };

  /// Holds the host until they have passed what they hold now.
  void await(Which which);

  /// As StreamContext's.
  void drain_after_error(Which which);

  /// Whether all have passed their last marks. Throws if the GPU has failed under one.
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
