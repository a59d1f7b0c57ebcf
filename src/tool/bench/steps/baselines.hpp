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

/// The messages of one MessageLayout in a window from `MPI_Win_allocate_shared`, on one node. Steps
/// alternate between two halves, so that one flag a step is enough. The constructor is collective.
class SharedMessages {
 public:
  SharedMessages(const Fixture& fixture, const MessageLayout& layout);

  /// A step fills each `outgoing`, publishes them, waits for the peers, and reads each `incoming`.
  [[nodiscard]] Word* outgoing(std::size_t peer) const noexcept {
    return half_of(own_, step_ + 1) + layout_.out.starts[peer];
  }
  void publish() noexcept { std::atomic_ref(*own_).store(++step_, std::memory_order_release); }
  void wait_for_peers() const {
    for (Word* const part : parts_) fixture_.wait_flag(*part, step_);
  }
  [[nodiscard]] Word* incoming(std::size_t peer) const noexcept {
    return half_of(parts_[peer], step_) + starts_[peer];
  }

 private:
  static constexpr std::size_t flag_words = 16;

  [[nodiscard]] Word* half_of(Word* part, Word step) const noexcept {
    return part + flag_words + step % 2 * half_;
  }

  const Fixture& fixture_;
  const MessageLayout& layout_;
  std::size_t half_;
  detail::Win window_;
  Word* own_ = nullptr;
  std::vector<Word*> parts_;  // of each peer, as is the start of its message to this rank
  std::vector<Word> starts_;
  Word step_ = 0;
};

}  // namespace transom::bench
