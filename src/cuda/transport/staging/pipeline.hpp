/// \file
/// A pipeline carries chunks from a stream on one rank to a stream on another, through a ring
/// buffer at each end. Ordering by events and ordering by gates differ here.
///
/// With gates, a stream is only ever made to wait for work that has already been enqueued, on this
/// rank or the other. So the order of enqueueing is one in which everything can run, even if all of
/// a rank's streams share one hardware queue.
#pragma once

#include "cuda/stream/stream_context.hpp"
#include "cuda/transport/staging/staging_pool.hpp"

#include <deque>

namespace transom::detail::gpu {

struct PipelineId {
  int rank;  ///< At the other end.
  std::uint32_t endpoint;
  Flow flow;
};

/// The part that the sender and the receiver have in common. Chunks are numbered from 1.
class Pipeline {
 public:
  /// Moves chunks on as far as they can go now. Returns whether any did.
  bool advance();

  /// Sends a control message to the other end.
  void send(ControlMessage message);

  /// Whether the stream has filled the chunk's slot (sender) or emptied it (receiver).
  [[nodiscard]] bool has_passed(std::uint64_t number) const {
    return chunk_queue_.counts().ready >= number;
  }

  [[nodiscard]] const ChunkQueue& chunk_queue() const noexcept { return chunk_queue_; }
  [[nodiscard]] bool is_idle() const noexcept { return chunk_queue_.is_idle() && points_.empty(); }

 protected:
  Pipeline(StagingPool& pool, const PipelineId& id, ChunkQueue::Role role);

  /// Orders the stream's later work after MPI's work on a chunk. With ordering by events, it
  /// returns false until MPI has finished.
  [[nodiscard]] bool order_after_mpi(StreamContext& stream, std::uint64_t number);

  /// Orders MPI's later work on a chunk's slot after all work now in the stream.
  void order_before_mpi(StreamContext& stream, std::uint64_t number);

  void push(std::span<std::byte> slot, std::uint64_t needs_ready);

  StagingPool& pool_;
  Ring ring_;
  ChunkQueue chunk_queue_;

 private:
  /// With ordering by events: the point in a stream at which it is done with chunk `number`.
  struct StreamPoint {
    EventRing* events;
    SequenceNumber sequence;
    std::uint64_t number;
  };

  PipelineId id_;
  std::deque<StreamPoint> points_;
};

class SendPipeline final : public Pipeline {
 public:
  /// A chunk has `bytes`, which may be 0. The ring grows to suit the whole request's size.
  struct Size {
    std::size_t bytes;
    std::size_t request_bytes;
  };

  SendPipeline(StagingPool& pool, const PipelineId& id)
      : Pipeline(pool, id, ChunkQueue::Role::sends) {}

  /// If there is room, calls `fill(slot)` to enqueue the copy into the ring, and sends the chunk.
  template <class Fill>
  [[nodiscard]] bool try_send(StreamContext& stream, const Size& size, const Command& command,
                              Fill&& fill) {
    const std::span<std::byte> slot = try_reserve(stream, size);
    if (slot.empty()) return false;
    fill(slot.data());
    commit(stream, slot, command);
    return true;
  }

  void take_credit(std::uint64_t number) noexcept { credited_ = number; }
  [[nodiscard]] std::uint64_t sent() const noexcept { return chunk_queue_.pushed(); }

 private:
  [[nodiscard]] std::span<std::byte> try_reserve(StreamContext& stream, const Size& size);
  void commit(StreamContext& stream, std::span<std::byte> slot, const Command& command);

  std::uint64_t credited_ = 0;
  std::uint64_t asked_at_ = 0;  // the ring's position when it last asked for credit
};

class RecvPipeline final : public Pipeline {
 public:
  struct Chunk {
    std::span<std::byte> memory;
    Command command;
    bool wants_credit;
  };

  RecvPipeline(StagingPool& pool, const PipelineId& id)
      : Pipeline(pool, id, ChunkQueue::Role::receives) {}

  void expect(const ControlMessage& message);
  [[nodiscard]] bool expects_any() const noexcept { return !chunks_.empty(); }

  /// Returns the oldest chunk if the stream's later work can read it, and otherwise null.
  [[nodiscard]] Chunk* front(StreamContext& stream);

  /// Frees that chunk's slot, after all work now in the stream.
  void pop(StreamContext& stream);

 private:
  std::deque<Chunk> chunks_;
  std::uint64_t popped_ = 0;
  bool is_front_readable_ = false;
};

}  // namespace transom::detail::gpu
