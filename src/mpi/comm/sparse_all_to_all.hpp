/// \file
/// Exchanges in which no rank knows who will send to it. They cost a rank no message and no memory
/// for the ranks that it neither addresses nor hears from.
#pragma once

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/team.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <span>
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

/// Collective. Sends each entry to the rank that `address(entry)` names. Returns the entries for
/// this rank, ordered by sender, and then as each sender had them.
///
/// Only the counts travel by the exchange above. The ranks then agree that all have room for the
/// entries, and otherwise all throw. That agreement is also the barrier that the next call needs.
template <class Entry, class Address>
[[nodiscard]] std::vector<Entry> sparse_all_to_all(const Team& team,
                                                   const std::vector<Entry>& entries,
                                                   Address address) {
  EntriesByRank<Entry> outgoing;
  EntriesByRank<std::size_t> counts;
  std::exception_ptr failure;
  try {
    for (const Entry& entry : entries) outgoing[address(entry)].push_back(entry);
    for (const auto& [rank, list] : outgoing) counts[rank] = {list.size()};
  } catch (...) {
    failure = std::current_exception();
    outgoing.clear();
    counts.clear();
  }
  counts = sparse_all_to_all(team, counts);

  std::vector<Entry> received;
  all_or_none(team, [&] {
    if (failure) std::rethrow_exception(failure);
    std::size_t total = 0;
    for (const auto& [rank, count] : counts) total += count.front();
    received.resize(total);
  });

  RequestSet requests;
  or_end_job(uncancellable, [&] {
    std::span<Entry> room(received);
    for (const auto& [rank, count] : counts) {
      const Envelope from{team.comm(), rank, sparse_tag};
      for_each_message(room.first(count.front()), [&](std::span<Entry> piece) {
        requests.receive(std::as_writable_bytes(piece), from);
      });
      room = room.subspan(count.front());
    }
    for (const auto& [rank, list] : outgoing) {
      const Envelope to{team.comm(), rank, sparse_tag};
      for_each_message(std::span(list), [&](std::span<const Entry> piece) {
        requests.send(std::as_bytes(piece), to);
      });
    }
  });
  team.wait_to_the_end("the other ranks to send what they have announced",
                       [&] { return requests.are_complete(); });
  return received;
}

}  // namespace transom::detail
