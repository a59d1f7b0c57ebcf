#include "mpi/transport/gasnet/transport.hpp"

#include "mpi/transport/batch/am_channel.hpp"

#include <algorithm>

namespace transom::detail::gasnet {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  // A record must fit a parcel with its layout, and with a signal behind it.
  constexpr std::size_t room_for_headers = 256;
  const std::size_t piece = std::min(conduit::largest_am() - room_for_headers, 32 * kib);
  return std::make_shared<AmChannel>(team_, static_cast<AmTransport&>(*this),
                                     AmChannel::Limits{.long_run = 2 * kib,
                                                       .long_signalled_run = piece + 1,
                                                       .full_batch = 28 * kib,
                                                       .largest_piece = piece});
}

Batch Transport::open_batch(std::shared_ptr<RemoteErrorSlot> sender) {
  const std::scoped_lock lock(mutex_);
  spare_.truncate(0);
  Batch batch(++last_id_, std::move(spare_));
  batch.sender = std::move(sender);
  return batch;
}

bool Transport::send(int rank, Batch&& batch, bool /*prompt*/) {
  const std::scoped_lock lock(mutex_);
  sent_.add(rank, std::move(batch), rank, pool_);
  advance(rank);
  const auto* const left = sent_.to(rank);
  return sent_.congestion(rank) == Congestion::none &&
         (left == nullptr || !left->back().withholds());
}

/// It also waits for the signals so far to leave, as this rank may never call again.
void Transport::await_room(int rank) {
  std::uint64_t latest = 0;
  await_target(rank, [&] {
    const std::scoped_lock lock(mutex_);
    if (latest == 0) latest = last_id_;
    advance(rank);
    const auto* const left = sent_.to(rank);
    return left == nullptr || std::ranges::none_of(*left, [&](const InflightBatch& one) {
             return one.withholds() && one.id <= latest;
           });
  });
  AmTransport::await_room(rank);
}

Congestion Transport::congestion(int rank) {
  const std::scoped_lock lock(mutex_);
  advance(rank);
  return sent_.congestion(rank);
}

bool Transport::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  advance(rank);
  return sent_.all_through(rank, batch_id, [&](InflightBatch& one) {
    return stage == Stage::local_side_free && one.is_local_side_free();
  });
}

BatchesByRank Transport::request_acks() {
  const std::scoped_lock lock(mutex_);
  return sent_.newest();
}

std::size_t Transport::count_unfinished(int rank) {
  const std::scoped_lock lock(mutex_);
  return sent_.count(rank);
}

bool Transport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (!team_.may_enter_mpi()) return sent_.empty();
  for (const auto& [rank, batch_id] : sent_.newest()) advance(rank);
  return sent_.empty();
}

ProgressResult Transport::progress(unsigned /*polls*/) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_here;
  require_working_mpi();
  return conduit::poll() ? ProgressResult::something : ProgressResult::nothing;
}

void Transport::advance(int rank) {
  sent_.retire(rank, [this](InflightBatch& oldest) {
    if (oldest.withholds() && oldest.is_delivered()) oldest.release();
    if (oldest.withholds() || !oldest.is_delivered()) return false;
    spare_ = std::move(oldest.batch.message);
    return true;
  });
}

}  // namespace transom::detail::gasnet
