#include "mpi/transport/batch/am_channel.hpp"

namespace transom::detail {
namespace {

constexpr const char* completing = "completing a request off the shared route";

/// So that a request of many long runs is subject to flow control.
constexpr std::size_t most_bulks = 64;

}  // namespace

std::uint64_t CarriedChannel::update(const Remote& remote, std::uintptr_t element,
                                     const Update& how) {
  // The batch owns the result, as it may be answered after an error has ended this call.
  struct Result : Owner {
    std::uint64_t held = 0;
  };
  const auto result = std::make_shared<Result>();
  Batch& batch = batch_to(remote, "an atomic off the shared route");
  batch.local_buffers.add(result.get());
  batch.update(far_end(remote), element, how, result->held);
  flush(remote.rank);
  return result->held;
}

void CarriedChannel::notify(const Remote& remote, std::uintptr_t counter) {
  batch_to(remote, "a signal off the shared route").signal(far_end(remote), counter);
  dispatch(remote.rank, *take_batch(remote.rank));
}

Ticket CarriedChannel::put_small_and_notify(const Remote& remote, std::uintptr_t address,
                                            std::span<const std::byte> data, const Remote& signal,
                                            std::uintptr_t counter) {
  if (open_batch(remote.rank) != nullptr) {
    return Channel::put_small_and_notify(remote, address, data, signal, counter);
  }
  team_.require_mpi("a signal off the shared route");
  Batch batch = begin_batch();
  const Ticket ticket = make_ticket(batch.id, false);
  batch.put_and_signal(far_end(remote), address, data, far_end(signal), counter);
  send(remote.rank, std::move(batch), false);
  return ticket;
}

bool CarriedChannel::test(int rank, Ticket ticket) {
  if (!start(rank, ticket, true)) return true;
  team_.drive();
  return carrier_.has_reached(Stage::complete, rank, batch_of(ticket));
}

void CarriedChannel::wait(int rank, Ticket ticket) {
  if (!start(rank, ticket, true)) return;
  carrier_.await(Stage::complete, rank, batch_of(ticket));
  if (*latest_.find(rank) == batch_of(ticket)) latest_.erase(rank);
}

void CarriedChannel::wait_source(int rank, Ticket ticket) {
  if (needs_local_end(ticket) && start(rank, ticket, false)) {
    carrier_.await(Stage::local_end_free, rank, batch_of(ticket));
  }
}

void CarriedChannel::flush(int rank) {
  if (open_batch(rank) == nullptr && latest_.find(rank) == nullptr) return;
  team_.require_mpi(completing);
  if (auto batch = take_batch(rank)) send(rank, std::move(*batch), true);
  carrier_.await(Stage::complete, rank, *latest_.find(rank));
  latest_.erase(rank);
}

void CarriedChannel::flush() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  // All ranks are asked before any is waited for.
  take_all([this](int rank, Batch&& batch) { send(rank, std::move(batch), true); });
  latest_.erase_if([this](int rank, std::uint64_t batch_id) {
    return carrier_.has_reached(Stage::complete, rank, batch_id);
  });
  while (!latest_.empty()) flush(latest_.any_rank());
}

void CarriedChannel::retire() {
  push();
  latest_.for_each([this](int rank, std::uint64_t batch_id) {
    carrier_.await(Stage::local_end_free, rank, batch_id);
  });
}

std::uint64_t CarriedChannel::move_in_place(const Transfer& transfer, const Chunk& chunk) {
  const Remote& remote = transfer.remote;
  if (const Batch* open = open_batch(remote.rank);
      open != nullptr && open->bulks.size() >= most_bulks) {
    dispatch(remote.rank, *take_batch(remote.rank));
  }
  Batch& batch = batch_to(remote, "a copy off the shared route");
  batch.local_buffers.add(transfer.local_owner);
  batch.bulk(far_end(remote), chunk.far_address, chunk.local);
  return batch.id;
}

void CarriedChannel::end_in_place(const Transfer& transfer) {
  const int rank = transfer.remote.rank;
  if (!transfer.signal_follows) dispatch(rank, *take_batch(rank));
}

void CarriedChannel::send(int rank, Batch&& batch, bool prompt) {
  const std::uint64_t id = batch.id;
  const bool has_room = carrier_.send(rank, std::move(batch), prompt);
  latest_.find_or_add(rank) = id;
  if (!has_room) carrier_.await_room(rank);
}

/// Sends a ticket's batch if it is still here. Returns false if it is known to be complete.
bool CarriedChannel::start(int rank, Ticket ticket, bool prompt) {
  const Batch* const open = open_batch(rank);
  const bool is_here = open != nullptr && open->id == batch_of(ticket);
  if (!is_here && latest_.find(rank) == nullptr) return false;
  team_.require_mpi(completing);
  if (is_here) send(rank, *take_batch(rank), prompt);
  return true;
}

}  // namespace transom::detail
