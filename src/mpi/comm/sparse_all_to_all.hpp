/// \file
/// Exchanges in which no rank knows who will send to it. They cost a rank no message and no memory
/// for the ranks that it neither addresses nor hears from.
#pragma once

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/team.hpp"

#include <algorithm>
#include <concepts>
#include <exception>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace transom::detail {

/// Entries by their destination or their source.
template <class Entry>
using EntriesByRank = std::map<int, std::vector<Entry>>;

/// Collective. It is the NBX algorithm: a rank joins a barrier once its sends have been matched,
/// and receives until that barrier completes. A failure ends the job.
///
/// Two calls need a barrier between them, or a rank that is still in the first could receive a
/// message of the second.
template <class Entry>
[[nodiscard]] EntriesByRank<Entry> sparse_all_to_all(const Team& team,
                                                     const EntriesByRank<Entry>& own) noexcept {
  EntriesByRank<Entry> received;
  const auto receive_until = [&](std::vector<MPI_Request>& requests) {
    team.wait_to_the_end("the other ranks to say what they send", [&] {
      while (auto message = match({team.comm(), MPI_ANY_SOURCE, sparse_tag})) {
        std::vector<Entry>& entries = received[message->source];
        const std::size_t earlier = entries.size();
        entries.resize(earlier + message->bytes / sizeof(Entry));
        message->receive(std::span(entries).subspan(earlier));
      }
      while (!requests.empty() && is_complete(requests.back())) requests.pop_back();
      return requests.empty();
    });
  };
  or_end_job(uncancellable, [&] {
    std::vector<MPI_Request> requests;
    for (const auto& [rank, entries] : own) {
      const Envelope to{team.comm(), rank, sparse_tag};
      for_each_message(std::span(entries), [&](std::span<const Entry> piece) {
        start_synchronous_send(std::as_bytes(piece), to, requests.emplace_back(MPI_REQUEST_NULL));
      });
    }
    receive_until(requests);
    TRANSOM_MPI(MPI_Ibarrier, team.comm(), &requests.emplace_back(MPI_REQUEST_NULL));
    receive_until(requests);
  });
  return received;
}

/// Entries in one array, in a group for each destination or source.
template <class Entry>
struct Grouped {
  std::vector<Entry> entries;
  std::map<int, std::size_t> counts;

  /// Calls `visit` with each rank and its entries.
  template <class Visit>
  void for_each_group(Visit visit) const {
    const Entry* next = entries.data();
    for (const auto& [rank, count] : counts)
      visit(rank, std::span(std::exchange(next, next + count), count));
  }
};

/// Collective. Sends the Grouped that `make` returns, and returns the entries for this rank,
/// grouped by sender. If `make` throws or a rank has no room, all ranks throw.
///
/// Only the counts travel by the exchange above. The agreement that follows is also the barrier
/// that the next call needs.
template <std::invocable Make>
[[nodiscard]] auto sparse_all_to_all(const Team& team, Make make) {
  decltype(make()) outgoing;
  EntriesByRank<std::size_t> counts;
  std::exception_ptr failure;
  try {
    outgoing = make();
    for (const auto& [rank, count] : outgoing.counts) counts[rank] = {count};
  } catch (...) {
    failure = std::current_exception();
    counts.clear();
  }
  counts = sparse_all_to_all(team, counts);

  decltype(make()) received;
  all_or_none(team, [&] {
    if (failure) std::rethrow_exception(failure);
    std::size_t total = 0;
    for (const auto& [rank, count] : counts) total += received.counts[rank] = count.front();
    received.entries.resize(total);
  });

  RequestSet requests;
  or_end_job(uncancellable, [&] {
    std::span room(received.entries);
    for (const auto& [rank, count] : received.counts) {
      const Envelope from{team.comm(), rank, sparse_tag};
      for_each_message(room.first(count),
                       [&](auto piece) { requests.receive(std::as_writable_bytes(piece), from); });
      room = room.subspan(count);
    }
    outgoing.for_each_group([&](int rank, auto group) {
      const Envelope to{team.comm(), rank, sparse_tag};
      for_each_message(group, [&](auto piece) { requests.send(std::as_bytes(piece), to); });
    });
  });
  team.wait_to_the_end("the other ranks to send what they have announced",
                       [&] { return requests.are_complete(); });
  return received;
}

/// Collective. Sends each entry to the rank that `address(entry)` names. Returns the entries for
/// this rank, ordered by sender, and then as each sender had them.
template <class Entry, class Address>
[[nodiscard]] std::vector<Entry> sparse_all_to_all(const Team& team,
                                                   const std::vector<Entry>& entries,
                                                   Address address) {
  const auto group = [&] {
    Grouped<Entry> grouped{entries, {}};
    std::ranges::stable_sort(grouped.entries, {}, address);
    for (const Entry& entry : entries) ++grouped.counts[address(entry)];
    return grouped;
  };
  return sparse_all_to_all(team, group).entries;
}

}  // namespace transom::detail
