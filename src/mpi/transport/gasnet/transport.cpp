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
  Link& link = links_.find_or_add(rank);
  const InflightBatch& inflight = link.batches.emplace_back(std::move(batch), rank, pool_);
  link.weight += weight_on_the_way(inflight.batch);
  weight_ += weight_on_the_way(inflight.batch);
  link.withheld += inflight.withholds() ? 1U : 0U;
  const Link* const left = advance(rank);
  return weight_ <= total_limit &&
         (left == nullptr || (left->withheld == 0 && left->weight <= link_limit));
}

/// It also waits for signals to leave, as this rank may never call again.
void Transport::await_room(int rank) {
  bool is_swamped = false;
  std::uint64_t latest = 0;
  await_target(rank, [&] {
    const std::scoped_lock lock(mutex_);
    if (latest == 0) latest = last_id_;
    const Link* const link = advance(rank);
    is_swamped = weight_ > total_limit;
    const auto is_due = [&](const InflightBatch& one) {
      return one.withholds() && one.batch.id <= latest;
    };
    return is_swamped || link == nullptr ||
           (link->weight <= link_limit && std::ranges::none_of(link->batches, is_due));
  });
  if (is_swamped) complete_all();
}

bool Transport::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  Link* const link = advance(rank);
  if (link == nullptr) return true;
  std::list<InflightBatch>& batches = link->batches;
  const auto own =
      std::ranges::find(batches, batch_id, [](const InflightBatch& one) { return one.batch.id; });
  if (own == batches.end()) return true;
  return stage == Stage::local_end_free &&
         std::all_of(batches.begin(), std::next(own), [&](InflightBatch& one) {
           return one.batch.sender != own->batch.sender || one.is_local_end_free();
         });
}

AmTransport::BatchesByRank Transport::request_acks() {
  const std::scoped_lock lock(mutex_);
  BatchesByRank newest;
  links_.for_each(
      [&](int rank, Link& link) { newest.emplace_back(rank, link.batches.back().batch.id); });
  return newest;
}

bool Transport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (team_.may_enter_mpi()) links_.erase_if([this](int, Link& link) { return advance(link); });
  return links_.empty();
}

ProgressResult Transport::progress(unsigned /*polls*/) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_here;
  require_working_mpi();
  return conduit::poll() ? ProgressResult::something : ProgressResult::nothing;
}

/// Returns the link, unless nothing is left of it.
Transport::Link* Transport::advance(int rank) {
  Link* const link = links_.find(rank);
  if (link == nullptr || !advance(*link)) return link;
  links_.erase(rank);
  return nullptr;
}

/// Returns whether nothing is left.
bool Transport::advance(Link& link) {
  while (!link.batches.empty() && link.batches.front().is_delivered()) {
    InflightBatch& oldest = link.batches.front();
    if (oldest.withholds()) {
      oldest.release();
      --link.withheld;
      continue;
    }
    link.weight -= weight_on_the_way(oldest.batch);
    weight_ -= weight_on_the_way(oldest.batch);
    spare_ = std::move(oldest.batch.message);
    link.batches.pop_front();
  }
  return link.batches.empty();
}

std::size_t Transport::count_unfinished(int rank) {
  const std::scoped_lock lock(mutex_);
  const Link* const link = links_.find(rank);
  return link != nullptr ? link->batches.size() : 0;
}

}  // namespace transom::detail::gasnet
