#pragma once

#include "mpi/comm/collectives.hpp"

#include <transom/error.hpp>

#include <limits>
#include <numeric>
#include <vector>

namespace transom::detail {

/// Collective. Sends each entry to the rank that `address(entry)` names. Returns the entries for
/// this rank, ordered by sender, and then as each sender had them.
template <class Entry, class Address>
[[nodiscard]] std::vector<Entry> all_to_all(const Team& team, const std::vector<Entry>& entries,
                                            Address address) {
  struct Counts {
    std::vector<int> counts;
    std::vector<int> starts;
    std::vector<Entry> entries;
  };
  const auto ranks = static_cast<std::size_t>(team.size());
  Counts out{std::vector<int>(ranks), std::vector<int>(ranks), {}};
  Counts in = out;
  for (const Entry& entry : entries) ++out.counts[static_cast<std::size_t>(address(entry))];
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Ialltoall, out.counts.data(), 1, MPI_INT, in.counts.data(), 1, MPI_INT,
                team.comm(), request);
  });

  Datatype type;
  all_or_none(team, [&] {
    const std::size_t total = std::reduce(in.counts.begin(), in.counts.end(), 0UL);
    if (std::max(total, entries.size()) > std::numeric_limits<int>::max()) {
      throw InvalidArgument(
          "more than 2^31 entries are to be sent to or by one rank. Use more ranks");
    }
    for (Counts* side : {&out, &in}) {
      std::exclusive_scan(side->counts.begin(), side->counts.end(), side->starts.begin(), 0);
    }
    out.entries.resize(entries.size());
    in.entries.resize(total);
    std::vector<int> next = out.starts;
    for (const Entry& entry : entries) {
      int& position = next[static_cast<std::size_t>(address(entry))];
      out.entries[static_cast<std::size_t>(position++)] = entry;
    }
    TRANSOM_MPI(MPI_Type_contiguous, sizeof(Entry), MPI_BYTE, type.out());
    TRANSOM_MPI(MPI_Type_commit, type.out());
  });
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Ialltoallv, out.entries.data(), out.counts.data(), out.starts.data(),
                type.get(), in.entries.data(), in.counts.data(), in.starts.data(), type.get(),
                team.comm(), request);
  });
  return std::move(in.entries);
}

}  // namespace transom::detail
