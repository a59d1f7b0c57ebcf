#include "mpi/routes/message/channel.hpp"

namespace transom::detail::message {
namespace {

constexpr const char* completing = "completing a request on the message route";

/// So that a request of many long runs is subject to flow control.
constexpr std::size_t most_bulks = 64;

}  // namespace

// Up to 64 KiB, copying at both ends costs less than a second message. A full batch is small
// enough that its target works on it while the next is filled.
Channel::Channel(const Team& team, Messenger& messenger)
    : BatchingChannel(
          team, messenger,
          {.long_run = 64 * kib + 1, .long_signalled_run = 64 * kib + 1, .full_batch = 28 * kib}) {}

std::uint64_t Channel::update(const Remote& remote, std::uintptr_t element, const Update& how) {
  // The batch owns the result, as it may be answered after an error has ended this call.
  struct Result : Owner {
    std::uint64_t held = 0;
  };
  const auto result = std::make_shared<Result>();
  Batch& batch = batch_to(remote, "an atomic on the message route");
  batch.local_buffers.add(result.get());
  batch.update(far_end(remote), element, how, result->held);
  flush(remote.rank);
  return result->held;
}

void Channel::notify(const Remote& remote, std::uintptr_t counter) {
  batch_to(remote, "a signal on the message route").signal(far_end(remote), counter);
  dispatch(remote.rank, *take_batch(remote.rank));
}

Ticket Channel::put_small_and_notify(const Remote& remote, std::uintptr_t address,
                                     std::span<const std::byte> data, const Remote& signal,
                                     std::uintptr_t counter) {
  if (open_batch(remote.rank) != nullptr) {
    return detail::Channel::put_small_and_notify(remote, address, data, signal, counter);
  }
  team_.require_mpi("a signal on the message route");
  Batch batch = begin_batch();
  const Ticket ticket = make_ticket(batch.id, false);
  batch.put_and_signal(far_end(remote), address, data, far_end(signal), counter);
  send(remote.rank, std::move(batch), false);
  return ticket;
}

bool Channel::test(int rank, Ticket ticket) {
  if (!start(rank, ticket, true)) return true;
  team_.drive();
  return messenger_.has_reached(Stage::complete, rank, batch_of(ticket));
}

void Channel::wait(int rank, Ticket ticket) {
  if (!start(rank, ticket, true)) return;
  messenger_.await(Stage::complete, rank, batch_of(ticket));
  if (latest_.at(rank) == batch_of(ticket)) latest_.erase(rank);
}

void Channel::wait_source(int rank, Ticket ticket) {
  if (needs_local_end(ticket) && start(rank, ticket, false)) {
    messenger_.await(Stage::local_end_free, rank, batch_of(ticket));
  }
}

void Channel::flush(int rank) {
  if (open_batch(rank) == nullptr && !latest_.contains(rank)) return;
  team_.require_mpi(completing);
  if (auto batch = take_batch(rank)) send(rank, std::move(*batch), true);
  messenger_.await(Stage::complete, rank, latest_.at(rank));
  latest_.erase(rank);
}

void Channel::flush() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  // All ranks are asked before any is waited for.
  take_all([this](int rank, Batch&& batch) { send(rank, std::move(batch), true); });
  std::erase_if(latest_, [this](const auto& entry) {
    return messenger_.has_reached(Stage::complete, entry.first, entry.second);
  });
  while (!latest_.empty()) flush(latest_.begin()->first);
}

void Channel::retire() {
  push();
  for (const auto& [rank, batch_id] : latest_)
    messenger_.await(Stage::local_end_free, rank, batch_id);
}

std::uint64_t Channel::move_in_place(const Transfer& transfer, const Chunk& chunk) {
  const Remote& remote = transfer.remote;
  if (const Batch* open = open_batch(remote.rank);
      open != nullptr && open->bulks.size() >= most_bulks) {
    dispatch(remote.rank, *take_batch(remote.rank));
  }
  Batch& batch = batch_to(remote, "a copy on the message route");
  batch.local_buffers.add(transfer.local_owner);
  batch.bulk(far_end(remote), chunk.far_address, chunk.local);
  return batch.id;
}

void Channel::end_in_place(const Transfer& transfer) {
  const int rank = transfer.remote.rank;
  if (!transfer.signal_follows) dispatch(rank, *take_batch(rank));
}

void Channel::send(int rank, Batch&& batch, bool prompt) {
  const std::uint64_t id = batch.id;
  const bool has_room = messenger_.send(rank, std::move(batch), prompt);
  latest_[rank] = id;
  if (!has_room) messenger_.await_room(rank);
}

/// Sends a ticket's batch if it is still here. Returns false if it is known to be complete.
bool Channel::start(int rank, Ticket ticket, bool prompt) {
  const Batch* const open = open_batch(rank);
  const bool is_here = open != nullptr && open->id == batch_of(ticket);
  if (!is_here && !latest_.contains(rank)) return false;
  team_.require_mpi(completing);
  if (is_here) send(rank, *take_batch(rank), prompt);
  return true;
}

}  // namespace transom::detail::message
