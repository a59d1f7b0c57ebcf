#pragma once

#include "core/util/arithmetic.hpp"
#include "mpi/comm/rank_map.hpp"
#include "mpi/transport/batch/batch.hpp"

#include <algorithm>
#include <list>

namespace transom::detail {

/// The most that may be in flight to one rank, and to all.
inline constexpr std::size_t most_to_one_rank = 2 * mib;
inline constexpr std::size_t most_to_all_ranks = 16 * mib;

/// Which of those limits has been passed.
enum class Congestion : std::uint8_t { none, one_rank, all_ranks };

/// What flow control knows of a batch that has been sent.
struct SentBatch {
  /// What the network's library may keep for each message besides its bytes.
  static constexpr std::size_t message_weight = 4 * kib;

  SentBatch(std::uint64_t batch_id, std::size_t bytes,
            std::shared_ptr<RemoteErrorSlot> channel) noexcept
      : id(batch_id), weight(bytes + message_weight), sender(std::move(channel)) {}
  explicit SentBatch(Batch& batch) noexcept
      : SentBatch(batch.id, batch.weight() + message_weight * batch.rendezvous.size(),
                  std::move(batch.sender)) {}

  std::uint64_t id;
  std::uint64_t joined = 0;  ///< How many batches, with the ids just before, it stands for too.
  std::size_t weight;
  std::shared_ptr<RemoteErrorSlot> sender;
};

/// The entry that stands for a batch, or the end.
template <std::derived_from<SentBatch> Entry>
[[nodiscard]] auto find_batch(std::list<Entry>& batches, std::uint64_t batch_id) {
  return std::ranges::find_if(batches,
                              [&](const Entry& one) { return one.id - batch_id <= one.joined; });
}

using BatchesByRank = std::vector<std::pair<int, std::uint64_t>>;

/// The unfinished batches to each rank, oldest first. It keeps nothing for a rank that has none.
template <std::derived_from<SentBatch> Entry>
class FlowControl {
 public:
  [[nodiscard]] bool empty() const noexcept { return peers_.empty(); }

  /// Null if there are none.
  [[nodiscard]] std::list<Entry>* to(int rank) {
    Peer* const peer = peers_.find(rank);
    return peer != nullptr ? &peer->batches : nullptr;
  }

  template <class... Args>
  Entry& add(int rank, Args&&... args) {
    Peer& peer = peers_.find_or_add(rank);
    Entry& entry = peer.batches.emplace_back(std::forward<Args>(args)...);
    peer.weight += entry.weight;
    weight_ += entry.weight;
    return entry;
  }

  /// Lets the newest entry for a rank stand for the batch with the next id too.
  void join_newest(int rank, std::size_t weight) {
    Peer& peer = *peers_.find(rank);
    Entry& entry = peer.batches.back();
    ++entry.id;
    ++entry.joined;
    entry.weight += weight;
    peer.weight += weight;
    weight_ += weight;
  }

  /// Forgets the oldest batches to a rank, for as long as `is_complete` holds.
  template <class Predicate>
  void retire(int rank, Predicate is_complete) {
    Peer* const peer = peers_.find(rank);
    if (peer == nullptr) return;
    while (!peer->batches.empty() && is_complete(peer->batches.front())) {
      peer->weight -= peer->batches.front().weight;
      weight_ -= peer->batches.front().weight;
      peer->batches.pop_front();
    }
    if (peer->batches.empty()) peers_.erase(rank);
  }

  [[nodiscard]] Congestion congestion(int rank) const {
    if (weight_ > most_to_all_ranks) return Congestion::all_ranks;
    const Peer* const peer = peers_.find(rank);
    return peer != nullptr && peer->weight > most_to_one_rank ? Congestion::one_rank
                                                              : Congestion::none;
  }

  [[nodiscard]] std::size_t count(int rank) const {
    const Peer* const peer = peers_.find(rank);
    if (peer == nullptr) return 0;
    std::size_t count = 0;
    for (const Entry& entry : peer->batches) count += 1 + entry.joined;
    return count;
  }

  /// The newest batch to each rank.
  [[nodiscard]] BatchesByRank newest() {
    BatchesByRank all;
    peers_.for_each([&](int rank, Peer& peer) { all.emplace_back(rank, peer.batches.back().id); });
    return all;
  }

  /// Whether a batch has been retired, or `holds` for it and for its channel's earlier ones.
  template <class Predicate>
  [[nodiscard]] bool all_through(int rank, std::uint64_t batch_id, Predicate holds) {
    std::list<Entry>* const batches = to(rank);
    if (batches == nullptr) return true;
    const auto last = find_batch(*batches, batch_id);
    return last == batches->end() ||
           std::all_of(batches->begin(), std::next(last),
                       [&](Entry& one) { return one.sender != last->sender || holds(one); });
  }

 private:
  struct Peer {
    // Not a default member value, which Clang 14 does not see from within this class.
    Peer() : weight(0) {}

    std::list<Entry> batches;
    std::size_t weight;
  };

  RankMap<Peer> peers_;
  std::size_t weight_ = 0;
};

}  // namespace transom::detail
