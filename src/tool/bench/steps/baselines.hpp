/// \file
/// The ways of plain MPI to move a workload's packed messages.
#pragma once

#include "tool/bench/harness/workload.hpp"

namespace transom::bench {

[[nodiscard]] std::vector<Candidate> packed_rivals(Stage& stage, Workload& work);

/// Pre-posted receives and sends of some traffic, between any two buffers.
class Messages {
 public:
  Messages(MPI_Comm comm, const Traffic& traffic)
      : comm_(comm), traffic_(traffic), requests_(2 * traffic.peers.size()) {}

  void post(Word* inbox) { each(MPI_Irecv, inbox, traffic_.in, receives()); }
  void send(const Word* outbox) { each(MPI_Isend, outbox, traffic_.out, sends()); }
  void wait();

 protected:
  /// A peer may be there twice, and its messages then match in order.
  template <class Call, class Data>
  void each(Call call, Data* data, const Traffic::Flow& flow, std::span<MPI_Request> requests) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      call(data + flow.starts[i], flow.counts[i], MPI_UINT64_T, traffic_.peers[i], 0, comm_,
           &requests[i]);
    }
  }

  [[nodiscard]] std::span<MPI_Request> receives() { return std::span(requests_).first(peers()); }
  [[nodiscard]] std::span<MPI_Request> sends() { return std::span(requests_).last(peers()); }

 private:
  [[nodiscard]] std::size_t peers() const noexcept { return traffic_.peers.size(); }

  MPI_Comm comm_;
  const Traffic& traffic_;
  std::vector<MPI_Request> requests_;
};

}  // namespace transom::bench
