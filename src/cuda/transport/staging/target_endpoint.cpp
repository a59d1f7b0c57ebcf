#include "cuda/transport/staging/target_endpoint.hpp"

namespace transom::detail::gpu {

TargetEndpoint::TargetEndpoint(StagingPool& pool, const TargetResources& resources, int rank,
                               std::uint32_t id)
    : pool_(pool),
      resources_(resources),
      rank_(rank),
      in_(pool, {rank, id, Flow::forward}),
      out_(pool, {rank, id, Flow::backward}) {}

void TargetEndpoint::handle(const ControlMessage& message) {
  if (message.kind == ControlMessage::chunk) in_.expect(message);
  if (message.kind == ControlMessage::credit) out_.take_credit(message.number);
  if (message.kind == ControlMessage::query) queried_ = message.number;
}

bool TargetEndpoint::advance() {
  const ErrorState& errors = pool_.env.errors;
  bool has_moved = in_.advance();
  if (!errors.has_failed()) {
    if (stream_ == nullptr) stream_ = &resources_.streams.make();
    try {
      has_moved = execute_all() || has_moved;
    } catch (const Error&) {
      stream_->abandon_request();
      throw;
    }
    if (queried_ != 0 && in_.has_passed(queried_) && !errors.has_failed()) {
      in_.send({.kind = ControlMessage::receipt, .number = std::exchange(queried_, 0)});
    }
  }
  return out_.advance() || has_moved;
}

bool TargetEndpoint::is_idle() const noexcept {
  const bool has_work = in_.expects_any() || queried_ != 0;
  return in_.is_idle() && out_.is_idle() && (!has_work || pool_.env.errors.has_failed());
}

bool TargetEndpoint::execute_all() {
  bool has_moved = false;
  for (; RecvPipeline::Chunk* const chunk = in_.front(*stream_); has_moved = true) {
    if (!try_execute(chunk->command, chunk->memory.data())) break;
    in_.pop(*stream_);
    if (pool_.gates) stream_->record();  // with events, `pop` has recorded one
  }
  return has_moved;
}

/// Removes the finished action from the command, so that a retry does only the rest.
bool TargetEndpoint::try_execute(Command& command, const std::byte* data) {
  if (command.action == Command::put) {
    const Located to = locate(command.layout);
    stream_->copy(command.layout.plan(destination, to.base, data),
                  {to.memory_type, pool_.memory_type}, command.operation);
  } else if (command.action != Command::nothing && !try_reply(command)) {
    return false;
  }
  const bool has_copied = std::exchange(command.action, Command::nothing) != Command::nothing;
  if (!command.signal ||
      resources_.ipc_signals.try_signal(*stream_, signal(*command.signal), pool_.env.team.rank()))
    return true;
  if (has_copied) stream_->record();
  return false;
}

bool TargetEndpoint::try_reply(const Command& command) {
  if (command.action == Command::echo)
    return out_.try_send(*stream_, {0, 0}, {}, [](std::byte*) {});
  const Located from = locate(command.layout);
  const std::size_t bytes = command.layout.bytes();
  return out_.try_send(*stream_, {bytes, 2 * bytes}, {}, [&](std::byte* slot) {
    stream_->copy(command.layout.plan(source, from.base, slot),
                  {pool_.memory_type, from.memory_type});
  });
}

TargetEndpoint::Located TargetEndpoint::locate(const RemoteLayout& layout) const {
  if (layout.buffer.space == RemoteBufferId::device_block) {
    return {layout.device_base(resources_.blocks, rank_), MemoryType::device};
  }
  const Window* const window =
      resources_.windows.window(static_cast<std::uint16_t>(layout.buffer.id));
  if (window == nullptr || !window->holds(layout.offset, layout.reach()))
    throw_gone(rank_, "host memory");
  if (window->segment() != nullptr) {
    return {window->base(), pin_share(*window, pool_.env.team.node_rank())};
  }
  pool_.has_accessed_exposed_memory = true;
  const std::uintptr_t first = window->base() + layout.offset;
  return {window->base(), examine({first, first + layout.reach()}).memory_type};
}

const SignalState& TargetEndpoint::signal(const SignalKey& key) const {
  const DeviceBlock* const block = resources_.blocks.find(key.slot);
  if (block == nullptr || key.index >= block->signal_states.size()) throw_gone(rank_, "a signal");
  return block->signal_states[key.index];
}

}  // namespace transom::detail::gpu
