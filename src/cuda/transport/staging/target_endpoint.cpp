#include "cuda/transport/staging/target_endpoint.hpp"

namespace transom::detail::gpu {

TargetEndpoint::TargetEndpoint(StagingPool& pool, const TargetResources& resources, int rank,
                               std::uint32_t id)
    : pool_(pool),
      resources_(resources),
      rank_(rank),
      id_(id),
      in_(pool, {rank, id, Flow::forth}),
      out_(pool, {rank, id, Flow::back}) {}

void TargetEndpoint::take(const ControlMessage& message) {
  if (message.kind == ControlMessage::chunk) in_.expect(message);
  if (message.kind == ControlMessage::credit) out_.take_credit(message.number);
  if (message.kind == ControlMessage::query) queried_ = message.number;
}

bool TargetEndpoint::advance() {
  const ErrorState& errors = pool_.env.errors;
  bool has_moved = in_.advance();
  if (!errors.has_failed()) {
    if (queue_ == nullptr) queue_ = &resources_.queues.make();
    try {
      has_moved = carry_out_all() || has_moved;
    } catch (const Error&) {
      queue_->abandon_request();
      throw;
    }
    if (queried_ != 0 && in_.has_passed(queried_) && !errors.has_failed()) {
      pool_.control.send(
          rank_,
          {.kind = ControlMessage::receipt, .endpoint = id_, .number = std::exchange(queried_, 0)});
    }
  }
  return out_.advance() || has_moved;
}

bool TargetEndpoint::is_idle() const noexcept {
  const bool has_work = in_.expects_any() || queried_ != 0;
  return in_.is_idle() && out_.is_idle() && (!has_work || pool_.env.errors.has_failed());
}

bool TargetEndpoint::carry_out_all() {
  bool has_moved = false;
  for (; RecvPipeline::Chunk* const chunk = in_.front(*queue_); has_moved = true) {
    if (!try_carry_out(chunk->command, chunk->memory.data())) break;
    in_.pop(*queue_);
    if (pool_.gates) queue_->record();  // by events, that has
  }
  return has_moved;
}

/// What has been done is struck from the task, so that it can be tried again.
bool TargetEndpoint::try_carry_out(Command& command, const std::byte* data) {
  if (command.action == Command::put) {
    const Located to = locate(command.side);
    queue_->copy(command.side.plan(destination, to.base, data),
                 {to.memory_type, pool_.memory_type});
  } else if (command.action != Command::nothing && !try_reply(command)) {
    return false;
  }
  const bool has_copied = std::exchange(command.action, Command::nothing) != Command::nothing;
  if (!command.signal ||
      resources_.ipc_signals.try_signal(*queue_, signal(*command.signal), pool_.env.team.rank()))
    return true;
  if (has_copied) queue_->record();
  return false;
}

bool TargetEndpoint::try_reply(const Command& command) {
  if (command.action == Command::echo) return out_.try_send(*queue_, {0, 0}, {}, [](std::byte*) {});
  const Located from = locate(command.side);
  const std::size_t bytes = command.side.bytes();
  return out_.try_send(*queue_, {bytes, 2 * bytes}, {}, [&](std::byte* place) {
    queue_->copy(command.side.plan(source, from.base, place),
                 {pool_.memory_type, from.memory_type});
  });
}

TargetEndpoint::Located TargetEndpoint::locate(const RemoteLayout& side) const {
  if (side.buffer.space == RemoteBufferId::device_block) {
    const DeviceBlock* const block = resources_.blocks.find(side.buffer.id);
    if (!side.lies_in(block)) throw_gone(rank_, "device memory");
    return {block->piece.address, MemoryType::device};
  }
  const Window* const window =
      resources_.windows.window(static_cast<std::uint16_t>(side.buffer.id));
  if (window == nullptr || !window->holds(side.offset, side.reach()))
    throw_gone(rank_, "host memory");
  if (window->segment() == nullptr) pool_.has_served_exposed_memory = true;
  const std::uintptr_t first = window->base() + side.offset;
  return {window->base(), window->segment() != nullptr
                              ? pin_share(*window, pool_.env.team.node_rank())
                              : examine({first, first + side.reach()}).memory_type};
}

const SignalState& TargetEndpoint::signal(const SignalKey& key) const {
  const DeviceBlock* const block = resources_.blocks.find(key.slot);
  if (block == nullptr || key.index >= block->signal_states.size()) throw_gone(rank_, "a signal");
  return block->signal_states[key.index];
}

}  // namespace transom::detail::gpu
