#include "cuda/transport/staging/pipeline.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t smallest_ring = 64 * kib;

/// Flow control: the most chunks that the receiver's host may not yet have given credit for.
constexpr std::uint64_t most_uncredited = 256;

/// With gates the hosts can run far ahead of both streams.
constexpr std::uint64_t most_unfinished = 16384;

}  // namespace

Pipeline::Pipeline(StagingPool& pool, const PipelineId& id, ChunkQueue::Role role)
    : pool_(pool),
      chunk_queue_(role,
                   {pool.control.comm(), id.rank, ControlChannel::tag_of(id.endpoint, id.flow)},
                   pool.new_counts(), pool.env.errors),
      id_(id) {
  if (pool.proxy) pool.proxy->add(chunk_queue_);
}

bool Pipeline::advance() {
  if (pool_.env.errors.has_failed()) points_.clear();
  for (; !points_.empty() && points_.front().events->has_passed(points_.front().sequence);
       points_.pop_front()) {
    chunk_queue_.counts().ready = points_.front().number;
  }
  return !(pool_.proxy && pool_.proxy->is_running()) && chunk_queue_.advance();
}

bool Pipeline::order_after_mpi(StreamContext& stream, std::uint64_t number) {
  const bool is_done = chunk_queue_.finished() >= number;
  if (is_done || !pool_.may_close_gates) return is_done;
  pool_.gates->wait(stream.handle(), chunk_queue_.counts().done, number);
  return true;
}

void Pipeline::order_before_mpi(StreamContext& stream, std::uint64_t number) {
  if (pool_.gates) return pool_.gates->write(stream.handle(), chunk_queue_.counts().ready, number);
  points_.push_back({&stream.events(), stream.record(), number});
}

void Pipeline::push(std::span<std::byte> slot, std::uint64_t needs_ready) {
  chunk_queue_.push(slot, needs_ready);
  if (pool_.proxy) pool_.proxy->wake();
}

void Pipeline::send(ControlMessage message) {
  message.flow = id_.flow;
  message.endpoint = id_.endpoint;
  pool_.control.send(id_.rank, message);
}

std::span<std::byte> SendPipeline::try_reserve(StreamContext& stream, const Size& size) {
  const std::size_t bytes = std::max<std::size_t>(size.bytes, 1);  // an empty message means failure
  const std::size_t suitable = std::bit_ceil(std::max(
      {smallest_ring, 4 * bytes, 4 * std::min(size.request_bytes, pool_.largest_ring / 4)}));
  if (suitable > ring_.bytes()) {
    ring_ = pool_.new_ring(suitable);
    asked_at_ = 0;
  }
  pool_.env.errors.check();
  if (sent() - credited_ >= most_uncredited || sent() - chunk_queue_.finished() >= most_unfinished)
    return {};

  // A send may complete only once the receiver has room, which it makes by enqueuing work.
  const Ring::Slot slot = ring_.next(bytes);
  if (pool_.gates && credited_ < slot.predecessor) return {};
  return order_after_mpi(stream, slot.predecessor) ? slot.memory : std::span<std::byte>();
}

void SendPipeline::commit(StreamContext& stream, std::span<std::byte> slot,
                          const Command& command) {
  const std::uint64_t number = sent() + 1;
  order_before_mpi(stream, number);
  ring_.take(slot.size(), number);

  // Credit is requested often enough to cover any chunk that a later one must wait for.
  const bool wants_credit =
      ring_.position() - asked_at_ >= ring_.bytes() / 4 || number % (most_uncredited / 4) == 0;
  if (wants_credit) asked_at_ = ring_.position();
  send({.kind = ControlMessage::chunk,
        .wants_credit = wants_credit,
        .number = slot.size(),
        .ring_bytes = ring_.bytes(),
        .command = command});
  push(slot, number);
}

void RecvPipeline::expect(const ControlMessage& message) {
  if (message.ring_bytes != ring_.bytes()) ring_ = pool_.new_ring(message.ring_bytes);
  const Ring::Slot slot = ring_.next(message.number);
  ring_.take(message.number, chunk_queue_.pushed() + 1);
  if (!pool_.env.errors.has_failed())
    chunks_.push_back({slot.memory, message.command, message.wants_credit});
  push(slot.memory, slot.predecessor);
}

RecvPipeline::Chunk* RecvPipeline::front(StreamContext& stream) {
  if (chunks_.empty()) return nullptr;
  is_front_readable_ = is_front_readable_ || order_after_mpi(stream, popped_ + 1);
  pool_.env.errors.check();  // after a failure, the chunk may never have arrived
  return is_front_readable_ ? &chunks_.front() : nullptr;
}

void RecvPipeline::pop(StreamContext& stream) {
  order_before_mpi(stream, ++popped_);
  if (chunks_.front().wants_credit) send({.kind = ControlMessage::credit, .number = popped_});
  chunks_.pop_front();
  is_front_readable_ = false;
}

}  // namespace transom::detail::gpu
