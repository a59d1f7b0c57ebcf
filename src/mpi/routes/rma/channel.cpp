#include "mpi/routes/rma/channel.hpp"

#include "core/arithmetic.hpp"
#include "core/copy.hpp"
#include "core/text.hpp"
#include "mpi/routes/rma/datatypes.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace transom::detail::rma {
namespace {

/// A run of this size is worth a call of its own, straight from the application's memory.
constexpr std::size_t long_run = 16 * kib;

/// The most in one call: counts are `int` before MPI 4.
constexpr std::size_t largest_call = 1024 * mib;
constexpr std::size_t largest_piece = 256 * kib;

/// With more than this unfinished, the channel flushes.
constexpr std::size_t most_calls = 4096;
constexpr std::size_t most_staged_bytes = 4 * mib;

constexpr const char* waiting = "completing a request on the rma route";

MPI_Win window_of(const Remote& remote) { return remote.buffer.window->handle(); }

MPI_Aint displacement_of(const Remote& remote, std::uintptr_t address) {
  return static_cast<MPI_Aint>(remote.buffer.window->displacement(remote.rank) + address -
                               remote.base);
}

End opposite(End end) { return end == source ? destination : source; }

template <class Bits>
Bits update_as(const Remote& remote, std::uintptr_t element, const Update& how) {
  const auto operand = static_cast<Bits>(how.operand);
  const auto expected = static_cast<Bits>(how.expected.value_or(0));
  Bits held = 0;
  if (how.expected) {
    TRANSOM_MPI(MPI_Compare_and_swap, &operand, &expected, &held, mpi_type(how.scalar), remote.rank,
                displacement_of(remote, element), window_of(remote));
  } else {
    TRANSOM_MPI(MPI_Fetch_and_op, &operand, &held, mpi_type(how.scalar), remote.rank,
                displacement_of(remote, element), MPI_SUM, window_of(remote));
  }
  TRANSOM_MPI(MPI_Win_flush, remote.rank, window_of(remote));
  return held;
}

/// An unsigned minimum or maximum by compare-and-swap, at a round trip or two for each element.
template <class T>
void keep_best(const Transfer& transfer, Scalar scalar, Op op) {
  for_each_element<T>(transfer.plan, [&](std::uintptr_t element, T value) {
    T guess = op == Op::min ? std::numeric_limits<T>::max() : 0;
    while (op == Op::min ? value < guess : value > guess) {
      const T held = update_as<T>(transfer.remote, element, {scalar, value, guess});
      if (std::exchange(guess, held) == held) return;
    }
  });
}

}  // namespace

Channel::~Channel() {
  if (peers_.empty()) return;
  transport_->loose_puts_ = true;
  --transport_->busy_channels_;
}

Ticket Channel::put(const Transfer& transfer) {
  return move(transfer, source, [](auto... arguments) { TRANSOM_MPI(MPI_Put, arguments...); });
}

Ticket Channel::get(const Transfer& transfer) {
  return move(transfer, destination, [](auto... arguments) { TRANSOM_MPI(MPI_Get, arguments...); });
}

Ticket Channel::accumulate(const Transfer& transfer, Scalar scalar, Op op) {
  transport_->team_.require_mpi("accumulate on the rma route");
  if (!mpi_can(scalar, op)) {
    (scalar == Scalar::uint32 ? keep_best<std::uint32_t> : keep_best<std::uint64_t>)(transfer,
                                                                                     scalar, op);
    return 0;
  }
  ++last_ticket_;
  stage(transfer, source, [&](std::byte* values, const CopyPlan& piece, MPI_Aint displacement) {
    const Typed target(piece, destination, mpi_type(scalar), size_of(scalar));
    TRANSOM_MPI(MPI_Accumulate, values, static_cast<int>(piece.bytes() / size_of(scalar)),
                mpi_type(scalar), transfer.remote.rank, displacement, target.count(), target.type(),
                mpi_op(op), window_of(transfer.remote));
  });
  return last_ticket_;
}

/// A put or a get, whose MPI calls take the same arguments.
template <class Issue>
Ticket Channel::move(const Transfer& transfer, End local, Issue issue) {
  transport_->team_.require_mpi("a copy on the rma route");
  ++last_ticket_;
  const CopyPlan& plan = transfer.plan;
  const Remote& remote = transfer.remote;

  if (plan.run() < long_run || transfer.borrowed) {
    stage(transfer, local, [&](std::byte* bytes, const CopyPlan& piece, MPI_Aint displacement) {
      const Typed target(piece, opposite(local), MPI_BYTE, 1);
      issue(bytes, static_cast<int>(piece.bytes()), MPI_BYTE, remote.rank, displacement,
            target.count(), target.type(), window_of(remote));
    });
    return last_ticket_;
  }
  walk(plan.axes(), plan.start(destination), plan.start(source),
       [&](const CopyPlan::Cursor& to, const CopyPlan::Cursor& from) {
         const std::array addresses{to.address(), from.address()};
         for (std::size_t done = 0; done < plan.run(); done += largest_call) {
           const auto bytes = static_cast<int>(std::min(plan.run() - done, largest_call));
           admit(transfer, 0);
           issue(to_pointer(addresses[local] + done), bytes, MPI_BYTE, remote.rank,
                 displacement_of(remote, addresses[opposite(local)] + done), bytes, MPI_BYTE,
                 window_of(remote));
         }
       });
  return last_ticket_;
}

/// Cuts a transfer into pieces, and issues each with a packed local end.
template <class Issue>
void Channel::stage(const Transfer& transfer, End local, Issue issue) {
  transfer.plan.for_each_piece(largest_piece, [&](const CopyPlan& piece) {
    const bool in_place = piece.is_packed(local) && !transfer.borrowed;
    Peer& peer = admit(transfer, in_place ? 0 : piece.bytes());
    std::byte* bytes = to_pointer(piece.start(local).address());
    if (!in_place) {
      bytes = static_cast<std::byte*>(peer.staging.allocate(piece.bytes()));
      const CopyPlan local_half = piece.with_packed(opposite(local), bytes);
      if (local == source) {
        copy(local_half);
      } else {
        peer.unpacks.push_back(local_half);
      }
    }
    issue(bytes, piece, displacement_of(transfer.remote, piece.start(opposite(local)).address()));
  });
}

/// Makes room for one more MPI call, and records what has to be flushed and kept for it.
Channel::Peer& Channel::admit(const Transfer& transfer, std::size_t staged_bytes) {
  if (calls_ >= most_calls || staged_bytes_ + staged_bytes > most_staged_bytes) flush();
  ++calls_;
  staged_bytes_ += staged_bytes;

  if (peers_.empty()) ++transport_->busy_channels_;
  Peer& peer = peers_[transfer.remote.rank];
  peer.settles = transport_->settles_;
  if (peer.first == 0) peer.first = last_ticket_;
  if (std::ranges::find(peer.windows, window_of(transfer.remote)) == peer.windows.end()) {
    peer.windows.push_back(window_of(transfer.remote));
  }
  for (const Owner* owner :
       {static_cast<const Owner*>(&transfer.remote.buffer), transfer.local_owner}) {
    const auto recent = std::span(peer.buffers).last(std::min<std::size_t>(peer.buffers.size(), 4));
    const auto is_owner = [owner](const auto& kept) { return kept.get() == owner; };
    if (owner != nullptr && std::ranges::none_of(recent, is_owner)) {
      peer.buffers.push_back(owner->shared_from_this());
    }
  }
  return peer;
}

std::uint64_t Channel::update(const Remote& remote, std::uintptr_t element, const Update& how) {
  transport_->team_.require_mpi("an atomic on the rma route");
  return size_of(how.scalar) == sizeof(std::uint32_t)
             ? update_as<std::uint32_t>(remote, element, how)
             : update_as<std::uint64_t>(remote, element, how);
}

void Channel::notify(const Remote& remote, std::uintptr_t counter) {
  transport_->team_.require_mpi("a signal on the rma route");
  flush(remote.rank);
  // Flushed, as some MPIs would otherwise hold it back until this rank's next flush.
  const std::uint64_t one = 1;
  TRANSOM_MPI(MPI_Accumulate, &one, 1, MPI_UINT64_T, remote.rank,
              displacement_of(remote, counter + offsetof(Counter, by_mpi)), 1, MPI_UINT64_T,
              MPI_SUM, window_of(remote));
  TRANSOM_MPI(MPI_Win_flush, remote.rank, window_of(remote));
}

bool Channel::test(int rank, Ticket ticket) {
  const auto entry = unfinished(rank, ticket);
  if (entry == peers_.end()) return true;
  if (entry->second.settles == transport_->settles_ && !answers(rank, entry->second)) return false;
  complete(entry);
  return true;
}

void Channel::wait(int rank, Ticket ticket) {
  if (const auto entry = unfinished(rank, ticket); entry != peers_.end()) complete(entry);
}

void Channel::wait_source(int rank, Ticket ticket) {
  if (const auto entry = unfinished(rank, ticket); entry != peers_.end()) {
    complete_locally(rank, entry->second);
  }
}

void Channel::flush(int rank) { wait(rank, last_ticket_); }

void Channel::flush() {
  while (!peers_.empty()) flush(peers_.begin()->first);
}

void Channel::retire() {
  if (peers_.empty()) return;
  if (!transport_->team_.may_enter_mpi()) {
    warn(
        concat("an engine with unfinished requests was destroyed on a thread that cannot complete "
               "them, so their memory is in use until the area is closed: ",
               thread_rule));
    return transport_->adopt(shared_from_this());
  }
  for (auto& [rank, peer] : peers_) complete_locally(rank, peer);
}

Channel::Peers::iterator Channel::unfinished(int rank, Ticket ticket) {
  const auto entry = peers_.find(rank);
  if (entry == peers_.end() || entry->second.first > ticket) return peers_.end();
  transport_->team_.require_mpi(waiting);
  return entry;
}

/// MPI has no flush that does not block. But once the target has answered a get that was sent
/// after the requests, a flush will not take long.
bool Channel::answers(int rank, Peer& peer) {
  if (peer.probe == MPI_REQUEST_NULL) {
    TRANSOM_MPI(MPI_Rget, &peer.probed, 1, MPI_BYTE, rank, 0, 1, MPI_BYTE, peer.windows.back(),
                &peer.probe);
  }
  int done = 0;
  TRANSOM_MPI(MPI_Test, &peer.probe, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

void Channel::complete_locally(int rank, Peer& peer) {
  for (MPI_Win window : peer.windows) TRANSOM_MPI(MPI_Win_flush_local, rank, window);
  if (peer.probe != MPI_REQUEST_NULL) Team::wait(peer.probe);
  for (const CopyPlan& unpack : peer.unpacks) copy(unpack);
  peer.unpacks.clear();
}

void Channel::complete(Peers::iterator entry) {
  auto& [rank, peer] = *entry;
  for (MPI_Win window : peer.windows) TRANSOM_MPI(MPI_Win_flush, rank, window);
  if (peer.probe != MPI_REQUEST_NULL) Team::wait(peer.probe);
  for (const CopyPlan& unpack : peer.unpacks) copy(unpack);
  peers_.erase(entry);
  if (!peers_.empty()) return;
  --transport_->busy_channels_;
  calls_ = staged_bytes_ = 0;
}

}  // namespace transom::detail::rma
