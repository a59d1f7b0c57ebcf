/// \file
/// Two-sided messages of bytes.
#pragma once

#include "core/util/arithmetic.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/quirks.hpp"

#include <mpi.h>

#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// The most bytes in one MPI call, as counts are `int` before MPI 4. Tests lower it.
inline std::size_t largest_call = 1024 * mib;

/// A message that a probe has found, and that must now be received.
struct ProbedMessage {
  /// Blocks until all its bytes are there. Throws MpiError if they do not fit.
  template <class T>
  void receive(std::span<T> room) {
    TRANSOM_MPI(MPI_Mrecv, room.data(), static_cast<int>(room.size_bytes()), MPI_BYTE, &message,
                MPI_STATUS_IGNORE);
  }

  MPI_Message message;
  int source;
  std::size_t bytes;
};

/// Probes once.
[[nodiscard]] inline std::optional<ProbedMessage> match(MPI_Comm comm, int source, int tag) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Improbe, source, tag, comm, &found, &message, &status);
  if (found == 0) return std::nullopt;
  int bytes = 0;
  TRANSOM_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes);
  return ProbedMessage{message, status.MPI_SOURCE, static_cast<std::size_t>(bytes)};
}

/// Sends and receives of memory that something else keeps alive.
class RequestSet {
 public:
  void send(std::span<const std::byte> data, const Team& team, int rank, Tag tag) {
    TRANSOM_MPI(MPI_Isend, data.data(), static_cast<int>(data.size()), MPI_BYTE, rank, tag,
                team.comm(), &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  void receive(std::span<std::byte> data, const Team& team, int rank, Tag tag) {
    TRANSOM_MPI(MPI_Irecv, data.data(), static_cast<int>(data.size()), MPI_BYTE, rank, tag,
                team.comm(), &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  void receive(std::span<std::byte> data, ProbedMessage& matched) {
    // A message this small has arrived whole once it matches, and a test would cost a poll.
    constexpr int surely_here = 512;
    const auto bytes = static_cast<int>(data.size());
    if (bytes <= surely_here) return matched.receive(data);
    TRANSOM_MPI(MPI_Imrecv, data.data(), bytes, MPI_BYTE, &matched.message,
                &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  [[nodiscard]] bool are_complete() {
    while (!requests_.empty() && is_complete(requests_.back())) requests_.pop_back();
    return requests_.empty();
  }

 private:
  std::vector<MPI_Request> requests_;
};

/// A message a little beyond the eager limit travels as a few fragments that are not: each of
/// exactly this size has another after it.
inline constexpr std::size_t fragment_bytes = quirks::eager_bytes;
inline constexpr std::size_t largest_fragmented = 75 * kib - 1;

}  // namespace transom::detail
