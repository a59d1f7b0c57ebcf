#include "mpi/transport/batch/executor.hpp"

#include "core/copy/copy.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "mpi/window/mpi_atomics.hpp"
#include "mpi/window/processor_atomics.hpp"

#include <transom/area/detail/signal_words.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

namespace transom::detail {

using wire::Kind;

bool BatchExecutor::apply(const wire::MessageHeader& header, const Progress& arrived,
                          SendQueue& outgoing) {
  const bool wants_ack = header.kind != wire::MessageHeader::batch;
  if (!std::exchange(started_, true)) {
    applied_ = 0;
    window_ = nullptr;
    if (wants_ack) reply_ = outgoing.spare();
    reply_.truncate(0);
    if (wants_ack) reply_.append(header);
  }

  const bool is_through = apply_records(arrived);
  complete_atomics();
  if (!is_through) return false;

  if (wants_ack || !error_.empty()) {
    if (!are_rendezvous_complete()) return false;
    reply(header.batch_id, outgoing);
  }
  started_ = false;
  return true;
}

bool BatchExecutor::apply_records(const Progress& arrived) {
  wire::Command command;
  for (wire::Reader reader(arrived.records.subspan(applied_)); !reader.at_end();
       applied_ = arrived.records.size() - reader.bytes_left()) {
    if (reader.peek() == Kind::signal) {
      if (!are_rendezvous_complete()) return false;
      complete_atomics();
    }
    if (!reader.read(command)) {
      if (!arrived.is_whole) return false;
      error_ = "a malformed request";
    } else if (const Window* window = window_for(command)) {
      // MPI's atomics need a flush. They come as messages only at a fence, which this rank has yet
      // to enter.
      if (command.record.kind == Kind::accumulate && window->has_mpi_atomics() &&
          progress_hook::is_running()) {
        return false;
      }
      execute(command, *window);
    } else {
      refuse(command);
    }
  }
  return arrived.is_whole;
}

bool BatchExecutor::are_rendezvous_complete() {
  for (auto next = rendezvous_.begin(); next != rendezvous_.end();) {
    next = next->second.are_complete() ? rendezvous_.erase(next) : std::next(next);
  }
  return strays_.are_complete() && rendezvous_.empty();
}

void BatchExecutor::reply(std::uint64_t batch_id, SendQueue& outgoing) {
  const wire::MessageHeader reply{
      error_.empty() ? wire::MessageHeader::reply : wire::MessageHeader::error,
      static_cast<std::uint32_t>(error_.size()), batch_id};
  if (reply_.size() == 0) reply_.append(reply);  // as none was asked for
  std::memcpy(reply_.data(), &reply, sizeof reply);
  for (const std::uint64_t hole : std::exchange(holes_, {})) reply_.append(hole);
  std::memcpy(reply_.extend(error_.size()), error_.data(), error_.size());
  outgoing.send(std::move(reply_), team_, origin_);
  error_.clear();
  discarded_.clear();
}

/// The window that holds all of a request, suitably aligned; or null.
const Window* BatchExecutor::window_for(const wire::Command& command) {
  const wire::Record& record = command.record;
  if (window_ == nullptr || window_->id() != record.window) window_ = pool_.window(record.window);
  if (window_ == nullptr || record.kind == Kind::scatter) return window_;  // which checks each put
  if (!window_->holds(record.offset, command.reach)) return nullptr;
  const std::size_t alignment = record.kind == Kind::accumulate ? size_of(command.operation.type)
                                : record.kind == Kind::update || record.kind == Kind::signal
                                    ? record.bytes
                                    : 1;
  return (record.offset & (alignment - 1)) == 0 ? window_ : nullptr;
}

void BatchExecutor::execute(const wire::Command& command, const Window& window) {
  const wire::Record& record = command.record;
  const std::uintptr_t address = window.base() + record.offset;
  switch (record.kind) {
    case Kind::put:
      if (record.dimensions != 0) return copy(command.plan(window.base(), command.data));
      return move_elements<1>(to_pointer(address), command.data, record.bytes);
    case Kind::scatter: return scatter(command, window);
    case Kind::get: return copy(command.plan(window.base(), reply_.extend(record.bytes)));
    case Kind::accumulate:
      if (!window.has_mpi_atomics()) {
        const auto [type, op, compares, unused] = command.operation;
        return record.bytes == size_of(type)
                   ? accumulate_by_processor(address, command.data, type, op)
                   : accumulate_by_processor(command.plan(window.base(), command.data), type, op);
      }
      // Only MPI's atomics are atomic with the other ranks'.
      if (unflushed_ != window.handle()) complete_atomics();
      unflushed_ = window.handle();
      return accumulate_by_mpi({window, team_.rank()}, command.plan(0, command.data),
                               command.operation.type, command.operation.op);
    case Kind::update: return reply_.append(update_by_processor(address, command.update()));
    case Kind::signal: return increment(address);
    case Kind::rendezvous_put:
      return rendezvous_[record.window].receive({to_pointer(address), record.bytes}, team_, origin_,
                                                rendezvous_put_tag);
    case Kind::rendezvous_get:
      return rendezvous_[record.window].send({to_pointer(address), record.bytes}, team_, origin_,
                                             rendezvous_get_tag);
  }
}

void BatchExecutor::scatter(const wire::Command& command, const Window& window) {
  const std::uintptr_t base = window.base();
  const std::size_t bytes = command.run;
  command.for_each_scattered([&](std::size_t offset, const std::byte* data) {
    if (window.holds(offset, bytes))
      return move_elements<1>(to_pointer(base + offset), data, bytes);
    note_stray(window.id(), offset, bytes);
  });
}

void BatchExecutor::note_stray(std::uint16_t window, std::size_t offset, std::size_t bytes) {
  error_ = window_ != nullptr && window_->is_revoked()
               ? wire::describe_late(bytes)
               : wire::describe_stray(window, offset, bytes);
}

/// The origin has already started a bulk message, which has to be matched all the same. And the
/// answer keeps its layout, so that the batch's other gets have their data.
void BatchExecutor::refuse(const wire::Command& command) {
  const wire::Record& record = command.record;
  note_stray(record.window, record.offset, command.reach);
  if (record.kind == Kind::get || record.kind == Kind::update) {
    const std::size_t bytes = record.kind == Kind::get ? record.bytes : sizeof(std::uint64_t);
    holes_.push_back(reply_.size() - sizeof(wire::MessageHeader));
    std::memset(reply_.extend(bytes), 0, bytes);
  }
  if (record.kind == Kind::rendezvous_get) strays_.send({}, team_, origin_, rendezvous_get_tag);
  if (record.kind == Kind::rendezvous_put) {
    strays_.receive({discarded_.emplace_back().extend(record.bytes), record.bytes}, team_, origin_,
                    rendezvous_put_tag);
  }
}

void BatchExecutor::complete_atomics() {
  if (unflushed_ == MPI_WIN_NULL) return;
  TRANSOM_MPI(MPI_Win_flush, team_.rank(), std::exchange(unflushed_, MPI_WIN_NULL));
}

}  // namespace transom::detail
