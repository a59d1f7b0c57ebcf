#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/runtime/scratch.hpp"
#include "cuda/transport/channel.hpp"
#include "cuda/transport/nccl/transport.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

namespace transom::detail::gpu::nccl {

/// A channel whose puts from device to device wait for the next fence, at which both ends are known
/// to call NCCL. Each is packed into an outbox at once, so its source is free in stream order as
/// ever. Whatever else needs one to be complete first sends it on from there, the usual way.
///
/// The ticket of such a put is the queue's, of its packing.
class Convoy final : public StreamChannel, public Tracker {
 public:
  Convoy(Works& works, Queue& queue, Ferry& ferry, std::size_t most_held)
      : StreamChannel(works, queue), ferry_(ferry), most_held_(most_held) {}

  Request copy(const Copy& copy, Pins&& pins) override;
  void push() override;
  void push_aside() override;
  void signal(const Tally& tally, int rank) override;
  void fence() override;
  void dismiss() override;

  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override { queue_.wait(rank, ticket); }

 private:
  struct Held {
    CopyPlan plan;  // from the outbox
    std::optional<FarBuffer> staged;
    FarSide side;
    Ticket ticket;
  };

  /// What a target is told of a put. Those that follow each other in the outbox are one message.
  struct Item {
    FarSide side;
    bool continues;
  };

  /// What completes the puts to a rank that were held together.
  struct Departure {
    int rank;
    Ticket first;
    Ticket last;
    Request done;
  };

  /// Device memory that is filled from the front. What it has outgrown stays, as queued work may
  /// use it.
  class Box {
   public:
    [[nodiscard]] std::byte* take(std::size_t bytes, Queue& queue);
    void clear() noexcept { used_ = 0; }
    [[nodiscard]] bool begins_block(const std::byte* place) const noexcept {
      return room_.begins_block(place);
    }

   private:
    Scratch room_{allocate_device};
    std::size_t used_ = 0;
  };

  [[nodiscard]] bool may_hold(const Copy& copy) const;
  Request hold(const Copy& copy, Pins&& pins);
  void release(int rank);
  void record(int rank, const std::vector<Held>& puts, const Request& done);
  void forget_if_empty();
  [[nodiscard]] Request completion_of(int rank, Ticket ticket);
  [[nodiscard]] Letters<Item> list_sends();
  void ship(const Letters<Item>& arrivals);

  Ferry& ferry_;
  std::size_t most_held_;
  Box outbox_;
  Box inbox_;
  std::map<int, std::vector<Held>> held_;
  std::size_t weight_ = 0;
  Pins far_buffers_;
  StreamRoute::Messages messages_;

  std::mutex mutex_;  // for these, which requests of earlier engines read on any thread
  std::vector<Departure> departures_;
  std::size_t most_departures_ = 0;
  Ticket inherited_ = 0;
};

}  // namespace transom::detail::gpu::nccl
