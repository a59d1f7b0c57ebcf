#include "tool/bench/steps/baselines.hpp"

#include "core/util/arithmetic.hpp"
#include "tool/bench/harness/payload.hpp"

namespace transom::bench {
namespace {

/// The base of the baselines that pack. Its send and receive buffers may be empty.
class PackedBaseline : public InPlaceMethod {
 protected:
  PackedBaseline(Workload& work, std::size_t recv_words)
      : InPlaceMethod(work),
        layout_(work.layout()),
        send_buffer_(layout_.out.words),
        recv_buffer_(recv_words),
        pinned_buffers_{work.pin(send_buffer_.span()), work.pin(recv_buffer_.span())} {}

  const MessageLayout& layout_;
  AlignedWords send_buffer_;
  AlignedWords recv_buffer_;
  std::vector<std::shared_ptr<void>> pinned_buffers_;
};

class Immediate final : public PackedBaseline {
 public:
  Immediate(const Fixture& fixture, Workload& work)
      : PackedBaseline(work, work.layout().in.words), messages_(fixture.comm, layout_) {}

  void start() override {
    messages_.post(recv_buffer_.span().data());
    work_.pack(send_buffer_.span());
    messages_.send(send_buffer_.span().data());
    work_.do_local_part();
  }

  void finish() override {
    messages_.wait();
    work_.unpack(recv_buffer_.span());
  }

 private:
  MessageSet messages_;
};

class Persistent final : public PackedBaseline, MessageSet {
 public:
  Persistent(const Fixture& fixture, Workload& work)
      : PackedBaseline(work, work.layout().in.words), MessageSet(fixture.comm, work.layout()) {
    each(MPI_Recv_init, recv_buffer_.span().data(), work.layout().in, receives());
    each(MPI_Send_init, send_buffer_.span().data(), work.layout().out, sends());
  }

  ~Persistent() override {
    for (MPI_Request& request : receives()) MPI_Request_free(&request);
    for (MPI_Request& request : sends()) MPI_Request_free(&request);
  }

  void start() override {
    start_all(receives());
    work_.pack(send_buffer_.span());
    start_all(sends());
    work_.do_local_part();
  }

  void finish() override {
    wait();
    work_.unpack(recv_buffer_.span());
  }

 private:
  static void start_all(std::span<MPI_Request> requests) {
    if (!requests.empty()) MPI_Startall(static_cast<int>(requests.size()), requests.data());
  }
};

class Neighbourhood final : public PackedBaseline {
 public:
  Neighbourhood(const Fixture& fixture, Workload& work)
      : PackedBaseline(work, work.layout().in.words) {
    const auto degree = static_cast<int>(layout_.peers.size());
    MPI_Dist_graph_create_adjacent(fixture.comm, degree, layout_.peers.data(),
                                   layout_.in.counts.data(), degree, layout_.peers.data(),
                                   layout_.out.counts.data(), MPI_INFO_NULL, 0, graph_.out());
  }

  void start() override {
    work_.pack(send_buffer_.span());
    MPI_Ineighbor_alltoallv(send_buffer_.span().data(), layout_.out.counts.data(),
                            layout_.out.starts.data(), MPI_UINT64_T, recv_buffer_.span().data(),
                            layout_.in.counts.data(), layout_.in.starts.data(), MPI_UINT64_T,
                            graph_.get(), &request_);
    work_.do_local_part();
  }

  void finish() override {
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
    work_.unpack(recv_buffer_.span());
  }

 private:
  detail::Comm graph_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

/// Steps alternate between two halves of a window, so each needs only one synchronization. The
/// halves are followed by a flag for each peer.
class OneSided final : public PackedBaseline {
 public:
  using Sync = MpiWindow::Sync;

  OneSided(const Fixture& fixture, Workload& work, Sync sync)
      : PackedBaseline(work, 0),
        fixture_(fixture),
        sync_(sync),
        half_(fixture.allreduce_max(layout_.in.words)),
        window_(fixture, flag(fixture.allreduce_max(layout_.peers.size())), sync),
        pinned_(work.pin(window_.words())),
        peer_offsets_(2 * layout_.peers.size()) {
    MessageLayout pairs{layout_.peers, {}, {}};
    std::vector<Word> own;
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      pairs.out.add(2);
      pairs.in.add(2);
      own.insert(own.end(), {static_cast<Word>(layout_.in.starts[i]), flag(i)});
    }
    MessageSet messages(fixture.comm, pairs);
    messages.post(peer_offsets_.data());
    messages.send(own.data());
    messages.wait();
    if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOPRECEDE, window_.handle());
  }

  ~OneSided() override {
    if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window_.handle());
  }

  void start() override {
    ++step_;
    work_.pack(send_buffer_.span());
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      const int peer = layout_.peers[i];
      const int count = layout_.out.counts[i];
      MPI_Put(send_buffer_.span().data() + layout_.out.starts[i], count, MPI_UINT64_T, peer,
              window_.at(peer, step_ % 2 * half_ + peer_offsets_[2 * i]), count, MPI_UINT64_T,
              window_.handle());
    }
    work_.do_local_part();
  }

  void finish() override {
    sync_ == Sync::fence ? void(MPI_Win_fence(0, window_.handle())) : exchange_flags();
    work_.unpack(window_.words().subspan(step_ % 2 * half_, layout_.in.words));
  }

 private:
  [[nodiscard]] std::size_t flag(std::size_t peer) const noexcept {
    return 2 * half_ + 16 * (peer + 1);
  }

  void exchange_flags() {
    MPI_Win_flush_all(window_.handle());
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      const int peer = layout_.peers[i];
      MPI_Accumulate(&step_, 1, MPI_UINT64_T, peer, window_.at(peer, peer_offsets_[2 * i + 1]), 1,
                     MPI_UINT64_T, MPI_REPLACE, window_.handle());
    }
    MPI_Win_flush_all(window_.handle());
    for (std::size_t i = 0; i < layout_.peers.size(); ++i)
      window_.wait_flag(fixture_, flag(i), step_);
  }

  const Fixture& fixture_;
  Sync sync_;
  std::size_t half_;
  MpiWindow window_;
  std::shared_ptr<void> pinned_;
  // For each peer, the offsets of this rank's data and flag in the peer's window.
  std::vector<Word> peer_offsets_;
  Word step_ = 0;
};

}  // namespace

void MessageSet::wait() {
  // The volatile keeps GCC from warning that this constant is too short an array.
  MPI_Status* volatile ignored = MPI_STATUSES_IGNORE;
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), ignored);
}

SharedMessages::SharedMessages(const Fixture& fixture, const MessageLayout& layout)
    : fixture_(fixture),
      layout_(layout),
      half_(detail::align_up(fixture.allreduce_max(layout.out.words), flag_words)),
      starts_(layout.peers.size()) {
  const std::size_t words = 2 * flag_words + 2 * half_;  // with room to align the start
  static_cast<void>(MpiWindow(fixture, words));          // throws if there is no room
  MPI_Win_allocate_shared(static_cast<MPI_Aint>(words * sizeof(Word)), 1, MPI_INFO_NULL,
                          fixture.comm, &own_, window_.out());
  const auto part_of = [&](int rank) {
    MPI_Aint bytes = 0;
    int unit = 0;
    Word* base = nullptr;
    MPI_Win_shared_query(window_.get(), rank, &bytes, &unit, &base);
    return detail::to_pointer<Word>(
        detail::align_up(detail::address_of(base), flag_words * sizeof(Word)));
  };
  own_ = part_of(fixture.rank);
  *own_ = 0;

  MessageLayout singles{layout.peers, {}, {}};
  for (const int peer : layout.peers) {
    parts_.push_back(part_of(peer));
    singles.out.add(1);
    singles.in.add(1);
  }
  const std::vector<Word> own_starts(layout.out.starts.begin(), layout.out.starts.end());
  MessageSet messages(fixture.comm, singles);
  messages.post(starts_.data());
  messages.send(own_starts.data());
  messages.wait();
}

std::vector<StepVariant> packed_baselines(Fixture& fixture, Workload& work) {
  using report::Family;
  using Sync = MpiWindow::Sync;
  const std::string no_window = fixture.skip_reason(Variant::one_sided);
  return {{"Isend/Irecv", Family::two_sided,
           [&] { return std::make_unique<Immediate>(fixture, work); }},
          {"persistent", Family::two_sided,
           [&] { return std::make_unique<Persistent>(fixture, work); }},
          {"neighbourhood", Family::two_sided,
           [&] { return std::make_unique<Neighbourhood>(fixture, work); }},
          {"put+fence", Family::one_sided,
           [&] { return std::make_unique<OneSided>(fixture, work, Sync::fence); }, no_window},
          {"put+lock-all", Family::one_sided,
           [&] { return std::make_unique<OneSided>(fixture, work, Sync::lock_all); }, no_window}};
}

}  // namespace transom::bench
