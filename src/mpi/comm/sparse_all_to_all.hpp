#pragma once

#include "mpi/comm/messages.hpp"
#include "mpi/comm/team.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace transom::detail {

/// Entries by their destination or their source.
template <class Entry>
using EntriesByRank = std::map<int, std::vector<Entry>>;

/// Collective, and two calls need a barrier between them. Unlike `all_to_all` it costs nothing for
/// ranks that are not addressed. It is the NBX algorithm: a rank joins a barrier once its sends
/// have been matched, and receives until that barrier completes. A failure ends the job.
template <class Entry>
[[nodiscard]] EntriesByRank<Entry> sparse_all_to_all(const Team& team,
                                                     const EntriesByRank<Entry>& own) noexcept {
  EntriesByRank<Entry> received;
  const auto receive_until = [&](std::span<MPI_Request> requests) {
    team.wait_to_the_end("the other ranks to say what they send", [&] {
      if (auto message = match({team.comm(), MPI_ANY_SOURCE, sparse_tag})) {
        std::vector<Entry>& entries = received[message->source];
        entries.resize(message->bytes / sizeof(Entry));
        message->receive(std::span(entries));
      }
      return std::ranges::all_of(requests, is_complete);
    });
  };
  or_end_job(uncancellable, [&] {
    std::vector<MPI_Request> sends;
    for (const auto& [rank, entries] : own) {
      start_synchronous_send(std::as_bytes(std::span(entries)), {team.comm(), rank, sparse_tag},
                             sends.emplace_back(MPI_REQUEST_NULL));
    }
    receive_until(sends);
    MPI_Request barrier = MPI_REQUEST_NULL;
    TRANSOM_MPI(MPI_Ibarrier, team.comm(), &barrier);
    receive_until({&barrier, 1});
  });
  return received;
}

}  // namespace transom::detail
