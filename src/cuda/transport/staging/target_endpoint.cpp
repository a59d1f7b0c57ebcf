#include "cuda/transport/staging/target_endpoint.hpp"

namespace transom::detail::gpu {

InboundLane::InboundLane(Depot& depot, const Premises& premises, int rank, std::uint32_t id)
    : depot_(depot),
      premises_(premises),
      rank_(rank),
      id_(id),
      in_(depot, {rank, id, Flow::forth}),
      out_(depot, {rank, id, Flow::back}) {}

void InboundLane::take(const Note& note) {
  if (note.kind == Note::chunk) in_.expect(note);
  if (note.kind == Note::credit) out_.take_credit(note.number);
  if (note.kind == Note::query) queried_ = note.number;
}

bool InboundLane::advance() {
  const Health& health = depot_.site.health;
  bool has_moved = in_.advance();
  if (!health.has_failed()) {
    if (queue_ == nullptr) queue_ = &premises_.queues.make();
    try {
      has_moved = carry_out_all() || has_moved;
    } catch (const Error&) {
      queue_->abandon_request();
      throw;
    }
    if (queried_ != 0 && in_.has_passed(queried_) && !health.has_failed()) {
      depot_.mail.send(rank_,
                       {.kind = Note::receipt, .lane = id_, .number = std::exchange(queried_, 0)});
    }
  }
  return out_.advance() || has_moved;
}

bool InboundLane::is_idle() const noexcept {
  const bool has_work = in_.expects_any() || queried_ != 0;
  return in_.is_idle() && out_.is_idle() && (!has_work || depot_.site.health.has_failed());
}

bool InboundLane::carry_out_all() {
  bool has_moved = false;
  for (; Inlet::Chunk* const chunk = in_.front(*queue_); has_moved = true) {
    if (!try_carry_out(chunk->task, chunk->memory.data())) break;
    in_.pop(*queue_);
    if (depot_.gates) queue_->mark();  // by events, that has
  }
  return has_moved;
}

/// What has been done is struck from the task, so that it can be tried again.
bool InboundLane::try_carry_out(Task& task, const std::byte* data) {
  if (task.action == Task::put) {
    const Located to = locate(task.side);
    queue_->copy(task.side.plan(destination, to.base, data), {to.residence, depot_.residence});
  } else if (task.action != Task::nothing && !try_reply(task)) {
    return false;
  }
  const bool has_copied = std::exchange(task.action, Task::nothing) != Task::nothing;
  if (!task.signal ||
      premises_.handover.try_signal(*queue_, signal(*task.signal), depot_.site.team.rank()))
    return true;
  if (has_copied) queue_->mark();
  return false;
}

bool InboundLane::try_reply(const Task& task) {
  if (task.action == Task::echo) return out_.try_send(*queue_, {0, 0}, {}, [](std::byte*) {});
  const Located from = locate(task.side);
  const std::size_t bytes = task.side.bytes();
  return out_.try_send(*queue_, {bytes, 2 * bytes}, {}, [&](std::byte* place) {
    queue_->copy(task.side.plan(source, from.base, place), {depot_.residence, from.residence});
  });
}

InboundLane::Located InboundLane::locate(const FarSide& side) const {
  if (side.buffer.space == FarBuffer::device_block) {
    const Block* const block = premises_.blocks.find(side.buffer.id);
    if (!side.lies_in(block)) throw_gone(rank_, "device memory");
    return {block->piece.address, Residence::device};
  }
  const Window* const window = premises_.windows.window(static_cast<std::uint16_t>(side.buffer.id));
  if (window == nullptr || !window->holds(side.offset, side.reach()))
    throw_gone(rank_, "host memory");
  if (window->shares() == nullptr) depot_.has_served_exposed_memory = true;
  const std::uintptr_t first = window->base() + side.offset;
  return {window->base(), window->shares() != nullptr
                              ? pin_share(*window, depot_.site.team.own_index())
                              : examine({first, first + side.reach()}).residence};
}

const Tally& InboundLane::signal(const SignalKey& key) const {
  const Block* const block = premises_.blocks.find(key.slot);
  if (block == nullptr || key.index >= block->tallies.size()) throw_gone(rank_, "a signal");
  return block->tallies[key.index];
}

}  // namespace transom::detail::gpu
