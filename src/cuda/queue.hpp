#pragma once

#include "cuda/copier.hpp"
#include "cuda/site.hpp"
#include "cuda/timeline.hpp"
#include "mpi/tracker.hpp"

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
  Ticket mark(Pins&& pins = {}) { return timeline_.mark(stream_, std::move(pins)); }

  /// Holds the host until a ticket has passed.
  void await(Ticket ticket);

  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override { wait(rank, ticket); }

 private:
  friend class Queues;

  Site& site_;
  Stream own_stream_;
  cudaStream_t stream_ = nullptr;
  Timeline timeline_;
  Copier copier_;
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

  /// Holds the host until all have passed what they hold now.
  void await_all();

  /// Throws if the GPU has failed under any unfinished request.
  void probe();

 private:
  [[nodiscard]] Queue& add();
  [[nodiscard]] Queue* at(std::size_t index);

  Site& site_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Queue>> all_;
  std::vector<Queue*> spare_;
};

}  // namespace transom::detail::gpu
