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
class Queue final : public Tracker {
 public:
  explicit Queue(Site& site) : site_(site), copier_(site.shared_health, timeline_) {}

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  [[nodiscard]] Timeline& timeline() noexcept { return timeline_; }

  void copy(const CopyPlan& plan, const Residences& ends) { copier_.copy(plan, ends, stream_); }
  Ticket mark() {
    Pins none;
    return timeline_.mark(stream_, none);
  }

  /// The pins are kept until the stream has passed the request's end.
  void begin_request(Pins&& pins) { pins_.take_from(pins); }
  Ticket end_request() { return timeline_.mark(stream_, pins_); }

  /// Ends one that a failure has cut short, if CUDA still allows.
  void abandon_request() noexcept;

  /// Has `work` enqueue on a stream of the library's, after all that is in this one. That is for
  /// outside an engine's calls, when its stream may be gone, or be another thread's.
  void aside(const std::function<void()>& work);

  /// Makes the stream's later work follow that.
  void rejoin() {
    if (aside_ != 0) timeline_.lead(stream_, std::exchange(aside_, 0));
  }

  /// Holds the host until a ticket has passed.
  void await(Ticket ticket);

  /// Once the area has failed, waits until none of its work can run any more. Returns false if it
  /// may be waiting for a lost GPU instead.
  [[nodiscard]] bool run_dry();

  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override { wait(rank, ticket); }

 private:
  friend class Queues;

  Site& site_;
  Stream own_stream_;
  Stream side_stream_;
  cudaStream_t stream_ = nullptr;
  Ticket aside_ = 0;
  Timeline timeline_;
  Copier copier_;
  Pins pins_;
};

/// All queues of an area. They last as long as it does, so others may keep pointers to them, and an
/// engine neither creates nor frees anything once another has gone before it.
class Queues {
 public:
  explicit Queues(Site& site) : site_(site) {}

  /// On a new stream of the library's.
  [[nodiscard]] Queue& make();

  /// On a stream of the application's. It must have passed its last mark when it is given back.
  [[nodiscard]] Queue& borrow(cudaStream_t stream);
  void give_back(Queue& queue);

  /// Those on the library's streams, or all.
  enum class Which : bool { own, all };

  /// Holds the host until they have passed what they hold now.
  void await(Which which);

  /// As Queue's.
  void run_dry(Which which);

  /// Whether all have passed their last marks. Throws if the GPU has failed under one.
  [[nodiscard]] bool are_idle();

 private:
  [[nodiscard]] Queue& add();
  [[nodiscard]] Queue* at(std::size_t index);

  Site& site_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Queue>> all_;
  std::vector<Queue*> spare_;
};

}  // namespace transom::detail::gpu
