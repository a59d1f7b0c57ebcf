#include "mpi/transport/gasnet/transport.hpp"

#include "mpi/transport/batch/am_channel.hpp"

#include <algorithm>

namespace transom::detail::gasnet {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  // A record must fit an active message with its layout, and with a signal behind it.

  const std::size_t piece = std::min(conduit::largest_am() - wire::room_for_headers, 32 * kib);
  const AmChannel::Limits limits{.long_run = 2 * kib,
                                 .long_signalled_run = piece + 1,
                                 .full_batch = 28 * kib,
                                 .largest_piece = piece};
  return std::make_shared<AmChannel>(team_, static_cast<AmTransport&>(*this), limits);
}

Batch Transport::new_batch(std::size_t /*bytes*/) {
  const std::scoped_lock lock(mutex_);
  spare_.truncate(0);
  return {++last_id_, std::move(spare_)};
}

bool Transport::send(int rank, Batch&& batch, bool /*wants_ack*/) {
  const std::scoped_lock lock(mutex_);
  sent_.add(rank, std::move(batch), rank, pool_);
  retire_complete(rank);
  const auto* const left = sent_.to(rank);
  return sent_.congestion(rank) == Congestion::none &&
         (left == nullptr || !left->back().withholds());
}

/// This also waits until the withheld signals have been sent, as this rank may never call again.
void Transport::await_room(int rank) {
  std::uint64_t latest = 0;
  await_target(rank, [&] {
    const std::scoped_lock lock(mutex_);
    if (latest == 0) latest = last_id_;
    retire_complete(rank);
    const auto* const left = sent_.to(rank);
    return left == nullptr || std::ranges::none_of(*left, [&](const InflightBatch& one) {
             return one.withholds() && one.id <= latest;
           });
  });
  AmTransport::await_room(rank);
}

bool Transport::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  retire_complete(rank);
  return sent_.all_through(rank, batch_id, [&](InflightBatch& one) {
    return stage == Stage::local_side_free && one.is_local_side_free();
  });
}

bool Transport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (!team_.may_enter_mpi()) return sent_.empty();
  for (const auto& [rank, batch_id] : sent_.newest()) retire_complete(rank);
  return sent_.empty();
}

ProgressResult Transport::progress(unsigned /*polls*/) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_polled;
  require_working_mpi();
  return conduit::poll() ? ProgressResult::something : ProgressResult::nothing;
}

/// This also sends the withheld signals that are due.
void Transport::retire_complete(int rank) {
  sent_.retire(rank, [this](InflightBatch& oldest) {
    if (oldest.withholds() && oldest.is_delivered()) oldest.send_withheld();
    if (oldest.withholds() || !oldest.is_delivered()) return false;
    spare_ = std::move(oldest.batch.message);
    return true;
  });
}

}  // namespace transom::detail::gasnet
