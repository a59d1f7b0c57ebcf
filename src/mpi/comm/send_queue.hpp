#pragma once

#include "core/util/byte_buffer.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/spare_buffers.hpp"

#include <list>
#include <span>

namespace transom::detail {

/// A message whose send has begun.
struct Outgoing {
  ByteBuffer message;
  MPI_Request request = MPI_REQUEST_NULL;
};

/// Messages that MPI is still sending. Their buffers then become spares.
class SendQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return sending_.empty(); }
  [[nodiscard]] SpareBuffers& spares() noexcept { return spares_; }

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
      spares_.give(std::move(sending_.front().message));
      spent_.splice(spent_.end(), sending_, sending_.begin());
      if (spent_.size() > most_spent) spent_.pop_back();
    }
    if (sending_.size() > 1) sending_.splice(sending_.end(), sending_, sending_.begin());
    return sending_.empty();
  }

 private:
  static constexpr std::size_t most_spent = 1024;  // so that a steady stream allocates nothing

  std::list<Outgoing> sending_;
  std::list<Outgoing> spent_;
  SpareBuffers spares_;
};

}  // namespace transom::detail
