#include "mpi/transport/rma/channel.hpp"

#include <algorithm>
#include <cstddef>

namespace transom::detail::rma {
namespace {

constexpr const char* signalling = "a signal on the rma route";
constexpr const char* completing = "completing a request on the rma route";

/// With more than this in flight, the channel flushes. MPI keeps something for each call.
constexpr std::size_t most_in_flight = 4 * mib;
constexpr std::size_t call_weight = kib;

}  // namespace

// A signal flushes at once, so the put before it gains nothing by being staged.
Channel::Channel(std::shared_ptr<Transport> transport)
    : BatchingChannel(transport->team, transport->messenger,
                      {.long_run = 8 * kib, .long_signalled_run = 1, .full_batch = mib}),
      transport_(std::move(transport)) {}

Channel::~Channel() {
  if (flights_.empty()) return;
  for (auto& [rank, flight] : flights_) {
    if (flight.probe) transport_->adopt(std::move(flight.probe));
    if (flight.settles == transport_->settles) transport_->loose_puts = true;
  }
  --transport_->busy_channels;
}

std::uint64_t Channel::update(const Remote& remote, std::uintptr_t element, const Update& how) {
  team_.require_mpi("an atomic on the rma route");
  const Window& window = *remote.buffer.window;
  const auto update = [&] {
    return update_by_mpi(team_, {window, remote.rank}, element - remote.base, how);
  };
  if (window.dynamic() == nullptr) return update();
  std::uint64_t held = 0;
  or_fail_for_good([&] {
    if (window.dynamic()->enter(remote.rank, window.id())) {
      held = update();
    } else {
      refusal_->note(remote.rank, wire::describe_late(size_of(how.scalar)));
    }
    window.dynamic()->leave(remote.rank, std::array{window.id()});
  });
  return held;
}

void Channel::notify(const Remote& remote, std::uintptr_t counter) {
  team_.require_mpi(signalling);
  flush(remote.rank);
  raise(remote, counter);
}

Ticket Channel::put_small_and_notify(const Remote& remote, std::uintptr_t address,
                                     std::span<const std::byte> data, const Remote& signal,
                                     std::uintptr_t counter) {
  // After a timeout, `data` would be gone.
  if (open_batch(remote.rank) != nullptr || flights_.contains(remote.rank) ||
      team_.waiter().timeout || remote.buffer.window->dynamic() != nullptr) {
    return detail::Channel::put_small_and_notify(remote, address, data, signal, counter);
  }
  team_.require_mpi(signalling);
  const Share target{*remote.buffer.window, remote.rank};
  const auto bytes = static_cast<int>(data.size());
  TRANSOM_MPI(MPI_Put, data.data(), bytes, MPI_BYTE, target.rank, target.at(address - remote.base),
              bytes, MPI_BYTE, target.window.handle());
  prepare_to_flush(team_, target.window.probed(target.rank));
  TRANSOM_MPI(MPI_Win_flush, target.rank, target.window.handle());
  raise(signal, counter);
  return 0;
}

/// Flushed, as MPI could otherwise hold it back until this rank's next flush.
void Channel::raise(const Remote& signal, std::uintptr_t counter) {
  const Share target{*signal.buffer.window, signal.rank};
  static constexpr std::uint64_t one = 1;
  TRANSOM_MPI(MPI_Accumulate, &one, 1, MPI_UINT64_T, target.rank,
              target.at(counter - signal.base + offsetof(Counter, by_mpi)), 1, MPI_UINT64_T,
              MPI_SUM, target.window.handle());
  prepare_to_flush(team_, target.window.probed(target.rank));
  TRANSOM_MPI(MPI_Win_flush, target.rank, target.window.handle());
}

bool Channel::test(int rank, Ticket ticket) {
  Flight* const flight = start(rank, ticket);
  if (flight == nullptr) return true;
  team_.drive();
  if (flight->settles == transport_->settles && !flight->is_answered()) return false;
  land(rank);
  return true;
}

void Channel::wait(int rank, Ticket ticket) {
  if (start(rank, ticket) != nullptr) land(rank);
}

void Channel::wait_source(int rank, Ticket ticket) {
  if (!needs_local_end(ticket)) return;
  if (Flight* const flight = start(rank, ticket)) flight->complete_locally();
}

void Channel::flush(int rank) { wait(rank, make_ticket(UINT64_MAX / 2, true)); }

void Channel::flush() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  push();
  land_all();
}

void Channel::flush_for_fence() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  or_fail_for_good([this] {  // as it keeps no record of these batches
    take_all([this](int rank, Batch&& batch) {
      // Until the target fences, its accumulates would hold up other threads' messages behind it.
      if (batch.has_accumulate && team_.is_threaded() && transport_->pool.has_exposed()) {
        return dispatch(rank, std::move(batch));
      }
      if (!transport_->messenger.send(rank, std::move(batch), true))
        transport_->messenger.await_room(rank);
    });
    land_all();
    transport_->messenger.complete_all();
  });
}

void Channel::retire() {
  push();
  if (flights_.contains(team_.rank())) land(team_.rank());  // a heap reuses its blocks at once
  for (auto& [rank, flight] : flights_) {
    flight.complete_locally();
    flight.buffers.clear();  // the area settles before it reuses a block
  }
}

std::uint64_t Channel::move_in_place(const Transfer& transfer, const Chunk& chunk) {
  const Remote& remote = transfer.remote;
  const std::uint64_t id = transport_->messenger.next_batch_id();
  Flight& flight = flight_to(remote.rank, id);
  flight.buffers.add(&remote.buffer);
  flight.buffers.add(transfer.local_owner);
  weight_ += call_weight;
  const auto move = [&] {
    flight.move(*remote.buffer.window, chunk.far_address - remote.base, chunk.local);
    if (flight.must_land()) land(remote.rank);
  };
  remote.buffer.window->dynamic() != nullptr ? or_fail_for_good(move) : move();
  return id;
}

void Channel::dispatch(int rank, Batch&& batch) {
  or_fail_for_good([&] {
    Flight& flight = flight_to(rank, batch.id);
    weight_ += batch.weight();
    weight_ += call_weight * flight.replay(std::move(batch), transport_->pool);
    if (flight.must_land()) land(rank);
  });
}

Flight& Channel::flight_to(int rank, std::uint64_t batch_id) {
  if (weight_ >= most_in_flight) land_all();
  if (flights_.empty()) ++transport_->busy_channels;
  Flight& flight = flights_.try_emplace(rank, team_, rank, *refusal_).first->second;
  flight.first_batch = std::min(flight.first_batch, batch_id);
  flight.settles = transport_->settles;
  return flight;
}

/// The flight that a ticket's request is in, or null if it is complete. The open batch joins it, so
/// that whatever completes a request completes all earlier ones to that rank.
Flight* Channel::start(int rank, Ticket ticket) {
  const Batch* const open = open_batch(rank);
  const auto flight = flights_.find(rank);
  if ((open == nullptr || open->id > batch_of(ticket)) &&
      (flight == flights_.end() || flight->second.first_batch > batch_of(ticket))) {
    return nullptr;
  }
  team_.require_mpi(completing);
  if (open != nullptr) dispatch(rank, *take_batch(rank));
  const auto left = flights_.find(rank);
  return left != flights_.end() ? &left->second : nullptr;
}

void Channel::land(int rank) {
  flights_.at(rank).land();
  flights_.erase(rank);
  if (!flights_.empty()) return;
  --transport_->busy_channels;
  weight_ = 0;
}

void Channel::land_all() {
  while (!flights_.empty()) land(flights_.begin()->first);
}

}  // namespace transom::detail::rma
