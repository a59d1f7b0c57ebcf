#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <list>
#include <span>
#include <vector>

namespace transom::detail {

/// Messages that MPI is still sending, and a few spare buffers to build the next ones in.
class SendQueue {
 public:
  explicit SendQueue(std::size_t most_spares = 4) noexcept : most_spares_(most_spares) {}

  [[nodiscard]] bool has_spare() const noexcept { return !spares_.empty(); }
  [[nodiscard]] ByteBuffer spare() {
    if (spares_.empty()) return {};
    ByteBuffer bytes = std::move(spares_.back());
    spares_.pop_back();
    return bytes;
  }

  void recycle(ByteBuffer bytes) {
    bytes.truncate(0);
    if (spares_.size() < most_spares_ && bytes.capacity() <= largest_spare) {
      spares_.push_back(std::move(bytes));
    }
  }

  void send(ByteBuffer message, const Envelope& to) {
    if (spent_.empty()) spent_.emplace_back();
    sending_.splice(sending_.end(), spent_, spent_.begin());
    Sending& sending = sending_.back();
    sending.message = std::move(message);
    start_send(sending.message.span(), to, sending.request);
  }

  /// Recycles what has been sent. Returns whether that was all.
  bool reap() {
    // Testing an incomplete request polls the network, so each call tests only one of those.
    while (!sending_.empty() && is_complete(sending_.front().request)) {
      recycle(std::move(sending_.front().message));
      spent_.splice(spent_.end(), sending_, sending_.begin());
      if (spent_.size() > most_spares_) spent_.pop_back();
    }
    if (sending_.size() > 1) sending_.splice(sending_.end(), sending_, sending_.begin());
    return sending_.empty();
  }

 private:
  static constexpr std::size_t largest_spare = 512 * kib;

  struct Sending {
    ByteBuffer message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::size_t most_spares_;
  std::list<Sending> sending_;
  std::list<Sending> spent_;
  std::vector<ByteBuffer> spares_;
};

}  // namespace transom::detail
