#pragma once

#include "mpi/comm/messages.hpp"
#include "mpi/comm/team.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace transom::detail {

/// Entries for some ranks, or from some.
template <class Entry>
using EntriesByRank = std::map<int, std::vector<Entry>>;

/// Collective, with a meeting of all ranks between one call and the next. Unlike `all_to_all` it
/// costs nothing for ranks that are not addressed: a rank joins a barrier once its own letters have
/// been taken, and takes others' until that ends. A failure ends the job.
template <class Entry>
[[nodiscard]] EntriesByRank<Entry> sparse_all_to_all(const Team& team,
                                                     const EntriesByRank<Entry>& own) noexcept {
  EntriesByRank<Entry> taken;
  const auto take_one = [&] {
    auto message = match({team.comm(), MPI_ANY_SOURCE, sparse_tag});
    if (!message) return;
    std::vector<Entry>& entries = taken[message->source];
    entries.resize(message->bytes / sizeof(Entry));
    message->receive(std::span(entries));
  };
  const auto take_until = [&](std::span<MPI_Request> requests) {
    team.wait_to_the_end("the other ranks to say what they send", [&] {
      take_one();
      return std::ranges::all_of(requests, is_complete);
    });
  };
  or_end_job(uncancellable, [&] {
    std::vector<MPI_Request> sends;
    for (const auto& [rank, entries] : own) {
      start_synchronous_send(std::as_bytes(std::span(entries)), {team.comm(), rank, sparse_tag},
                             sends.emplace_back(MPI_REQUEST_NULL));
    }
    take_until(sends);
    MPI_Request barrier = MPI_REQUEST_NULL;
    TRANSOM_MPI(MPI_Ibarrier, team.comm(), &barrier);
    take_until({&barrier, 1});
  });
  return taken;
}

}  // namespace transom::detail
