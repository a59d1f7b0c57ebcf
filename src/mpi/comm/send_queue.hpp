#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"

#include <list>
#include <span>
#include <vector>

namespace transom::detail {

/// A message whose send has begun.
struct Outgoing {
  ByteBuffer message;
  MPI_Request request = MPI_REQUEST_NULL;
};

/// Messages that MPI is still sending, and a few spare buffers to build the next ones in.
class SendQueue {
 public:
  explicit SendQueue(std::size_t most_spares = 4) noexcept : most_spares_(most_spares) {}

  [[nodiscard]] bool empty() const noexcept { return sending_.empty(); }
  [[nodiscard]] bool has_spare() const noexcept { return !spares_.empty(); }
  [[nodiscard]] ByteBuffer spare() {
    if (spares_.empty()) return {};
    ByteBuffer bytes = std::move(spares_.back());
    spares_.pop_back();
    spare_bytes_ -= bytes.capacity();
    return bytes;
  }

  void recycle(ByteBuffer bytes) {
    bytes.truncate(0);
    if (spares_.size() < most_spares_ && spare_bytes_ + bytes.capacity() <= most_spare_bytes) {
      spare_bytes_ += bytes.capacity();
      spares_.push_back(std::move(bytes));
    }
  }

  [[gnu::always_inline]] void send(ByteBuffer message, const Envelope& to) {
    Outgoing outgoing{std::move(message)};
    start_send(outgoing.message.span(), to, outgoing.request);
    keep(std::move(outgoing));
  }

  void keep(Outgoing outgoing) {
    if (spent_.empty()) spent_.emplace_back();
    sending_.splice(sending_.end(), spent_, spent_.begin());
    sending_.back() = std::move(outgoing);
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
  static constexpr std::size_t most_spare_bytes = 3 * mib;

  std::size_t most_spares_;
  std::list<Outgoing> sending_;
  std::list<Outgoing> spent_;
  std::vector<ByteBuffer> spares_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace transom::detail
