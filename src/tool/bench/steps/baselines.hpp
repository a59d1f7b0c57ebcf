/// \file
/// The plain MPI baselines that move a workload's packed messages.
#pragma once

#include "tool/bench/harness/workload.hpp"

namespace transom::bench {

[[nodiscard]] std::vector<StepVariant> packed_baselines(Fixture& fixture, Workload& work);

/// The non-blocking receives and sends of one MessageLayout, between any two buffers.
class MessageSet {
 public:
  MessageSet(MPI_Comm comm, const MessageLayout& layout)
      : comm_(comm), layout_(layout), requests_(2 * layout.peers.size()) {}

  void post(Word* recv_buffer) { each(MPI_Irecv, recv_buffer, layout_.in, receives()); }
  void send(const Word* send_buffer) { each(MPI_Isend, send_buffer, layout_.out, sends()); }
  void wait();

 protected:
  /// A peer may be listed twice. Its messages then match in order.
  template <class Call, class Data>
  void each(Call call, Data* data, const MessageLayout::Counts& direction,
            std::span<MPI_Request> requests) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      call(data + direction.starts[i], direction.counts[i], MPI_UINT64_T, layout_.peers[i], 0,
           comm_, &requests[i]);
    }
  }

  [[nodiscard]] std::span<MPI_Request> receives() { return std::span(requests_).first(peers()); }
  [[nodiscard]] std::span<MPI_Request> sends() { return std::span(requests_).last(peers()); }

 private:
  [[nodiscard]] std::size_t peers() const noexcept { return layout_.peers.size(); }

  MPI_Comm comm_;
  const MessageLayout& layout_;
  std::vector<MPI_Request> requests_;
};

}  // namespace transom::bench
