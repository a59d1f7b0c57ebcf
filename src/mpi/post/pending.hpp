#pragma once

#include "mpi/handles.hpp"
#include "mpi/post/bytes.hpp"
#include "mpi/quirks.hpp"
#include "mpi/team.hpp"

#include <mpi.h>

#include <list>
#include <span>
#include <vector>

namespace transom::detail {

/// Sends and receives of memory that something else keeps alive.
class Transfers {
 public:
  void send(std::span<const std::byte> data, const Team& team, int rank, Tag tag) {
    TRANSOM_MPI(MPI_Isend, data.data(), static_cast<int>(data.size()), MPI_BYTE, rank, tag,
                team.comm(), &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  void receive(std::span<std::byte> data, const Team& team, int rank, Tag tag) {
    TRANSOM_MPI(MPI_Irecv, data.data(), static_cast<int>(data.size()), MPI_BYTE, rank, tag,
                team.comm(), &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  void receive(std::span<std::byte> data, MPI_Message& matched) {
    // A message this small has arrived whole once it matches, and a test would cost a poll.
    constexpr int surely_here = 512;
    const auto bytes = static_cast<int>(data.size());
    if (bytes <= surely_here) {
      TRANSOM_MPI(MPI_Mrecv, data.data(), bytes, MPI_BYTE, &matched, MPI_STATUS_IGNORE);
    } else {
      TRANSOM_MPI(MPI_Imrecv, data.data(), bytes, MPI_BYTE, &matched,
                  &requests_.emplace_back(MPI_REQUEST_NULL));
    }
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

/// Messages that MPI is still sending, and a few spent buffers to build the next ones in.
class Outgoing {
 public:
  [[nodiscard]] Bytes spare() {
    if (spares_.empty()) return {};
    Bytes bytes = std::move(spares_.back());
    spares_.pop_back();
    return bytes;
  }

  void recycle(Bytes bytes) {
    bytes.truncate(0);
    if (spares_.size() < most_spares && bytes.capacity() <= largest_spare) {
      spares_.push_back(std::move(bytes));
    }
  }

  void send(Bytes message, const Team& team, int rank) {
    if (spent_.empty()) spent_.emplace_back();
    sending_.splice(sending_.end(), spent_, spent_.begin());
    Sending& sending = sending_.back();
    sending.message = std::move(message);
    std::span<const std::byte> rest = sending.message.span();
    if (rest.size() <= largest_fragmented) {
      for (; rest.size() >= fragment_bytes; rest = rest.subspan(fragment_bytes)) {
        sending.fragments.send(rest.first(fragment_bytes), team, rank, batch_tag);
      }
    }
    sending.fragments.send(rest, team, rank, batch_tag);
  }

  /// Recycles what has been sent. Returns whether that was all.
  bool reap() {
    // Testing one that is not complete drives MPI, so that is done for just one each time.
    while (!sending_.empty() && sending_.front().fragments.are_complete()) {
      recycle(std::move(sending_.front().message));
      spent_.splice(spent_.end(), sending_, sending_.begin());
      if (spent_.size() > most_spares) spent_.pop_back();
    }
    if (sending_.size() > 1) sending_.splice(sending_.end(), sending_, sending_.begin());
    return sending_.empty();
  }

 private:
  static constexpr std::size_t most_spares = 4;
  static constexpr std::size_t largest_spare = std::size_t{256} << 10U;

  struct Sending {
    Bytes message;
    Transfers fragments;
  };

  std::list<Sending> sending_;
  std::list<Sending> spent_;
  std::vector<Bytes> spares_;
};

}  // namespace transom::detail
