#include "mpi/transport/batch/executor.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "mpi/window/mpi_atomics.hpp"

namespace transom::detail {

using wire::Kind;

void BatchExecutor::reply_in(ByteBuffer storage) {
  reply_.data = std::move(storage);
  reply_.data.append(wire::MessageHeader{});
}

[[gnu::flatten]] bool BatchExecutor::apply_any(std::span<const std::byte> records) {
  if (!std::exchange(started_, true)) {
    applied_ = 0;
    window_ = nullptr;
  }

  const wire::Interpreted done = interpret(records.subspan(applied_), *this, reply_);
  applied_ += done.bytes;
  complete_atomics();
  if (done.must_wait) return false;
  if (std::exchange(applied_, records.size()) != records.size()) error_ = "a malformed request";
  if (has_reply() && !is_idle()) return false;
  started_ = false;
  return true;
}

bool BatchExecutor::admit(const wire::Command& command) {
  const wire::Record& record = command.record;
  // A signal or a handler must see all earlier requests complete.
  if (record.kind == Kind::signal || record.kind == Kind::handler) {
    if (!is_idle()) return false;
    complete_atomics();
  }
  if (window_ == nullptr || window_->id() != record.window) window_ = pool_.window(record.window);

  // MPI's atomics need a flush, which the progress hook may not call. They come as messages only at
  // a fence, which this rank has yet to enter.
  return record.kind != Kind::accumulate || window_ == nullptr ||
         !window_->owner_needs_mpi_atomics() || !progress_hook::is_running();
}

[[gnu::always_inline]] inline std::optional<std::uintptr_t> BatchExecutor::locate(
    const wire::Command& command, std::size_t offset, std::size_t bytes) {
  if (window_ != nullptr && window_->holds(offset, bytes) &&
      (offset & (command.alignment - 1)) == 0) [[likely]] {
    return window_->base();
  }
  refuse(command, offset, bytes);
  return std::nullopt;
}

bool BatchExecutor::test_rendezvous() {
  for (auto next = rendezvous_.begin(); next != rendezvous_.end();) {
    next = next->second.are_complete() ? rendezvous_.erase(next) : std::next(next);
  }
  return rendezvous_.empty();
}

BatchExecutor::Reply BatchExecutor::take_reply() {
  if (reply_.data.size() == 0) reply_in({});  // for an error, as no reply was asked for
  Reply reply{std::move(reply_.data), static_cast<std::uint32_t>(error_.size())};
  for (const std::uint64_t hole : std::exchange(reply_.holes, {})) reply.message.append(hole);
  std::memcpy(reply.message.extend(error_.size()), error_.data(), error_.size());
  error_.clear();
  discarded_.clear();
  return reply;
}

void BatchExecutor::execute(const wire::Command& command, std::uintptr_t base, wire::Reply& reply) {
  const wire::Record& record = command.record;
  if (record.kind == Kind::handler) {
    if (record.offset < handlers_.size())
      return handlers_[record.offset](origin_, {command.data, record.bytes});
    error_ = concat("a call of handler ", record.offset, ", which it does not have");
  } else if (record.kind == Kind::rendezvous_put) {
    const std::size_t head = wire::head_of(record.bytes);
    put(command, base + record.offset, {command.data, head});
    rendezvous_[record.window].receive(
        {to_pointer(base + record.offset + head), record.bytes - head},
        envelope(rendezvous_put_tag));
  } else if (record.kind == Kind::rendezvous_get) {
    rendezvous_[record.window].send({to_pointer(base + record.offset), record.bytes},
                                    envelope(rendezvous_get_tag));
  } else if (record.kind == Kind::accumulate && window_->owner_needs_mpi_atomics()) {
    // Only MPI's atomics are atomic with the other ranks'.
    if (unflushed_ != window_->handle()) complete_atomics();
    unflushed_ = window_->handle();
    accumulate_by_mpi({*window_, team_.rank()}, command.plan(0, command.data),
                      command.arithmetic.operation);
  } else {
    LocalMemory::execute(command, base, reply);
  }
}

/// The origin has already started any rendezvous message, so that still has to be matched.
void BatchExecutor::refuse(const wire::Command& command, std::size_t offset, std::size_t bytes) {
  const wire::Record& record = command.record;
  error_ = window_ != nullptr && window_->is_revoked()
               ? wire::describe_revoked(command.request_bytes())
               : wire::describe_out_of_bounds(record.window, offset, bytes);
  if (record.kind == Kind::rendezvous_get) refused_.send({}, envelope(rendezvous_get_tag));
  if (record.kind == Kind::rendezvous_put) {
    refused_.receive({discarded_.emplace_back().extend(bytes), bytes},
                     envelope(rendezvous_put_tag));
  }
}

void BatchExecutor::complete_atomics() {
  if (unflushed_ == MPI_WIN_NULL) return;
  TRANSOM_MPI(MPI_Win_flush, team_.rank(), std::exchange(unflushed_, MPI_WIN_NULL));
}

}  // namespace transom::detail
