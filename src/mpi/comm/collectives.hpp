/// \file
/// MPI's own collectives on a team. They cannot be abandoned, so they are for building an area, and
/// for after CheckedCollectives has shown that every rank is taking part.
#pragma once

#include "mpi/comm/team.hpp"

#include <array>
#include <bit>
#include <exception>

namespace transom::detail {

/// Has `start` begin a collective, and waits for it. A failure ends the job.
template <class Start>
void run_collective(const Team& team, Start start) noexcept {
  MPI_Request request = MPI_REQUEST_NULL;
  or_end_job(uncancellable, [&] { start(&request); });
  complete(request, team.wait_policy(), "the other ranks in a collective of MPI's");
}

/// Combines `words` in place over `comm`, which is the team's `comm()` or `node()`.
TRANSOM_EXPORT void allreduce(const Team& team, MPI_Comm comm, std::span<std::uint64_t> words,
                              MPI_Op op);

/// The maximum of each 64-bit word of `own`. See reductions.hpp for what that can express.
template <class Words>
[[nodiscard]] Words allreduce_max(const Team& team, const Words& own) {
  auto words = std::bit_cast<std::array<std::uint64_t, sizeof(Words) / 8>>(own);
  allreduce(team, team.comm(), words, MPI_MAX);
  return std::bit_cast<Words>(words);
}

/// Collective over `comm`, which has `ranks` ranks. Returns the value of each.
template <class T>
[[nodiscard]] std::vector<T> gather_over(const Team& team, MPI_Comm comm, std::size_t ranks,
                                         const T& own) {
  std::vector<T> all(ranks);
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Iallgather, &own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, comm,
                request);
  });
  return all;
}

/// Collective. Returns the value of each rank.
template <class T>
[[nodiscard]] std::vector<T> gather_from_all(const Team& team, const T& own) {
  return gather_over(team, team.comm(), static_cast<std::size_t>(team.size()), own);
}

/// Collective over the node. Returns the value of each of `node_ranks()`.
template <class T>
[[nodiscard]] std::vector<T> gather_on_node(const Team& team, const T& own) {
  return gather_over(team, team.node(), team.node_ranks().size(), own);
}

template <class T>
[[nodiscard]] T broadcast(const Team& team, T value, int root) {
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Ibcast, &value, sizeof value, MPI_BYTE, root, team.comm(), request);
  });
  return value;
}

/// If any rank has a `failure`, throws the lowest such rank's on every rank.
TRANSOM_EXPORT void propagate_error(const Team& team, const std::exception_ptr& failure);

/// Runs `step`. If it throws on any rank, every rank throws the lowest such rank's error.
template <class Step>
void all_or_none(const Team& team, Step&& step) {
  std::exception_ptr failure;
  try {
    const NonFatalMpiScope non_fatal;
    step();
  } catch (...) {
    failure = std::current_exception();
  }
  propagate_error(team, failure);
}

/// Collective, after a blocking collective over `comm` has returned `code`. Returns whether that
/// failed on any rank. If it failed here and the other ranks stay inside it, this ends the job.
[[nodiscard]] bool has_any_failed(const Team& team, MPI_Comm comm, int code,
                                  const char* call) noexcept;

}  // namespace transom::detail
