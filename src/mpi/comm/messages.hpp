/// \file
/// Two-sided messages of bytes. No other file starts an MPI send or receive.
#pragma once

#include "core/util/arithmetic.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/quirks.hpp"

#include <transom/export.hpp>

#include <mpi.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// The most bytes in one MPI call, as counts are `int` before MPI 4. Tests lower it.
TRANSOM_EXPORT inline std::size_t largest_call = 1024 * mib;

/// Calls `visit` with consecutive pieces of `entries`, each of which fits one MPI call.
template <class Entry, class Visit>
void for_each_message(std::span<Entry> entries, Visit visit) {
  const std::size_t most = std::max<std::size_t>(largest_call / sizeof(Entry), 1);
  for (std::size_t first = 0; first < entries.size(); first += most) {
    visit(entries.subspan(first, std::min(most, entries.size() - first)));
  }
}

/// Where a message goes, or comes from.
struct Envelope {
  MPI_Comm comm;
  int rank;
  int tag;
};

// These are inlined so that the tests can make each caller's call fail by itself.

[[gnu::always_inline]] inline void start_send(std::span<const std::byte> data, const Envelope& to,
                                              MPI_Request& request) {
  TRANSOM_MPI(MPI_Isend, data.data(), static_cast<int>(data.size()), MPI_BYTE, to.rank, to.tag,
              to.comm, &request);
}

/// The request completes only once the receiver has matched it.
[[gnu::always_inline]] inline void start_synchronous_send(std::span<const std::byte> data,
                                                          const Envelope& to,
                                                          MPI_Request& request) {
  TRANSOM_MPI(MPI_Issend, data.data(), static_cast<int>(data.size()), MPI_BYTE, to.rank, to.tag,
              to.comm, &request);
}

[[gnu::always_inline]] inline void start_receive(std::span<std::byte> buffer, const Envelope& from,
                                                 MPI_Request& request) {
  TRANSOM_MPI(MPI_Irecv, buffer.data(), static_cast<int>(buffer.size()), MPI_BYTE, from.rank,
              from.tag, from.comm, &request);
}

/// A message that a probe has found, and that must now be received.
struct ProbedMessage {
  /// Blocks until all its bytes are there. Throws MpiError if they do not fit.
  template <class T>
  void receive(std::span<T> buffer) {
    TRANSOM_MPI(MPI_Mrecv, buffer.data(), static_cast<int>(buffer.size_bytes()), MPI_BYTE, &message,
                MPI_STATUS_IGNORE);
  }

  /// `buffer` must have room for `bytes`.
  [[gnu::always_inline]] void start_receive(std::byte* buffer, MPI_Request& request) {
    TRANSOM_MPI(MPI_Imrecv, buffer, static_cast<int>(bytes), MPI_BYTE, &message, &request);
  }

  MPI_Message message;
  int source;
  std::size_t bytes;
};

/// Probes once.
[[nodiscard]] inline std::optional<ProbedMessage> match(const Envelope& from) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Improbe, from.rank, from.tag, from.comm, &found, &message, &status);
  if (found == 0) return std::nullopt;
  int bytes = 0;
  TRANSOM_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes);
  return ProbedMessage{message, status.MPI_SOURCE, static_cast<std::size_t>(bytes)};
}

/// Sends and receives in progress. The caller keeps their memory alive.
class RequestSet {
 public:
  void send(std::span<const std::byte> data, const Envelope& to) { start_send(data, to, add()); }
  void receive(std::span<std::byte> buffer, const Envelope& from) {
    start_receive(buffer, from, add());
  }

  [[nodiscard]] bool empty() const noexcept { return requests_.empty(); }
  [[nodiscard]] bool are_complete() {
    while (!requests_.empty() && is_complete(requests_.back())) requests_.pop_back();
    return requests_.empty();
  }

 private:
  [[nodiscard]] MPI_Request& add() { return requests_.emplace_back(MPI_REQUEST_NULL); }

  std::vector<MPI_Request> requests_;
};

}  // namespace transom::detail
