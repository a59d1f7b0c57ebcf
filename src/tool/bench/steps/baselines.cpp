#include "tool/bench/steps/baselines.hpp"

#include "tool/bench/harness/payload.hpp"

namespace transom::bench {
namespace {

/// Has an outbox and an inbox, which may be of no words.
class Packing : public InPlace {
 protected:
  Packing(Workload& work, std::size_t inbox_words)
      : InPlace(work),
        traffic_(work.traffic()),
        outbox_(traffic_.out.words),
        inbox_(inbox_words),
        adopted_{work.adopt(outbox_.span()), work.adopt(inbox_.span())} {}

  const Traffic& traffic_;
  Words outbox_;
  Words inbox_;
  std::vector<std::shared_ptr<void>> adopted_;
};

class Immediate final : public Packing {
 public:
  Immediate(const Stage& stage, Workload& work)
      : Packing(work, work.traffic().in.words), messages_(stage.comm, traffic_) {}

  void start() override {
    messages_.post(inbox_.span().data());
    work_.pack(outbox_.span());
    messages_.send(outbox_.span().data());
    work_.keep();
  }

  void finish() override {
    messages_.wait();
    work_.unpack(inbox_.span());
  }

 private:
  Messages messages_;
};

class Persistent final : public Packing, Messages {
 public:
  Persistent(const Stage& stage, Workload& work)
      : Packing(work, work.traffic().in.words), Messages(stage.comm, work.traffic()) {
    each(MPI_Recv_init, inbox_.span().data(), work.traffic().in, receives());
    each(MPI_Send_init, outbox_.span().data(), work.traffic().out, sends());
  }

  ~Persistent() override {
    for (MPI_Request& request : receives()) MPI_Request_free(&request);
    for (MPI_Request& request : sends()) MPI_Request_free(&request);
  }

  void start() override {
    start_all(receives());
    work_.pack(outbox_.span());
    start_all(sends());
    work_.keep();
  }

  void finish() override {
    wait();
    work_.unpack(inbox_.span());
  }

 private:
  static void start_all(std::span<MPI_Request> requests) {
    if (!requests.empty()) MPI_Startall(static_cast<int>(requests.size()), requests.data());
  }
};

class Neighbourhood final : public Packing {
 public:
  Neighbourhood(const Stage& stage, Workload& work) : Packing(work, work.traffic().in.words) {
    const auto degree = static_cast<int>(traffic_.peers.size());
    MPI_Dist_graph_create_adjacent(stage.comm, degree, traffic_.peers.data(),
                                   traffic_.in.counts.data(), degree, traffic_.peers.data(),
                                   traffic_.out.counts.data(), MPI_INFO_NULL, 0, graph_.out());
  }

  void start() override {
    work_.pack(outbox_.span());
    MPI_Ineighbor_alltoallv(outbox_.span().data(), traffic_.out.counts.data(),
                            traffic_.out.starts.data(), MPI_UINT64_T, inbox_.span().data(),
                            traffic_.in.counts.data(), traffic_.in.starts.data(), MPI_UINT64_T,
                            graph_.get(), &request_);
    work_.keep();
  }

  void finish() override {
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
    work_.unpack(inbox_.span());
  }

 private:
  detail::Comm graph_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

/// Steps alternate between two halves of a window, so each needs only one synchronization. After
/// them comes a flag for each peer.
class OneSided final : public Packing {
 public:
  using Sync = PlainWindow::Sync;

  OneSided(const Stage& stage, Workload& work, Sync sync)
      : Packing(work, 0),
        stage_(stage),
        sync_(sync),
        half_(stage.most(traffic_.in.words)),
        window_(stage, flag(stage.most(traffic_.peers.size())), sync),
        pinned_(work.adopt(window_.words())),
        theirs_(2 * traffic_.peers.size()) {
    Traffic pairs{traffic_.peers, {}, {}};
    std::vector<Word> own;
    for (std::size_t i = 0; i < traffic_.peers.size(); ++i) {
      pairs.out.add(2);
      pairs.in.add(2);
      own.insert(own.end(), {static_cast<Word>(traffic_.in.starts[i]), flag(i)});
    }
    Messages messages(stage.comm, pairs);
    messages.post(theirs_.data());
    messages.send(own.data());
    messages.wait();
    if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOPRECEDE, window_.get());
  }

  ~OneSided() override {
    if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window_.get());
  }

  void start() override {
    ++step_;
    work_.pack(outbox_.span());
    for (std::size_t i = 0; i < traffic_.peers.size(); ++i) {
      const int peer = traffic_.peers[i];
      const int count = traffic_.out.counts[i];
      MPI_Put(outbox_.span().data() + traffic_.out.starts[i], count, MPI_UINT64_T, peer,
              window_.at(peer, step_ % 2 * half_ + theirs_[2 * i]), count, MPI_UINT64_T,
              window_.get());
    }
    work_.keep();
  }

  void finish() override {
    sync_ == Sync::fence ? void(MPI_Win_fence(0, window_.get())) : swap_flags();
    work_.unpack(window_.words().subspan(step_ % 2 * half_, traffic_.in.words));
  }

 private:
  [[nodiscard]] std::size_t flag(std::size_t peer) const noexcept {
    return 2 * half_ + 16 * (peer + 1);
  }

  void swap_flags() {
    MPI_Win_flush_all(window_.get());
    for (std::size_t i = 0; i < traffic_.peers.size(); ++i) {
      const int peer = traffic_.peers[i];
      MPI_Accumulate(&step_, 1, MPI_UINT64_T, peer, window_.at(peer, theirs_[2 * i + 1]), 1,
                     MPI_UINT64_T, MPI_REPLACE, window_.get());
    }
    MPI_Win_flush_all(window_.get());
    for (std::size_t i = 0; i < traffic_.peers.size(); ++i) window_.await(stage_, flag(i), step_);
  }

  const Stage& stage_;
  Sync sync_;
  std::size_t half_;
  PlainWindow window_;
  std::shared_ptr<void> pinned_;
  std::vector<Word> theirs_;  // for each peer, where its inbox and its flag for this rank are
  Word step_ = 0;
};

}  // namespace

void Messages::wait() {
  MPI_Status* volatile ignored =
      MPI_STATUSES_IGNORE;  // which GCC would take for too short an array
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), ignored);
}

std::vector<Candidate> packed_rivals(Stage& stage, Workload& work) {
  using report::Family;
  using Sync = PlainWindow::Sync;
  const std::string no_window = stage.obstacle(Contender::one_sided);
  return {
      {"Isend/Irecv", Family::two_sided, [&] { return std::make_unique<Immediate>(stage, work); }},
      {"persistent", Family::two_sided, [&] { return std::make_unique<Persistent>(stage, work); }},
      {"neighbourhood", Family::two_sided,
       [&] { return std::make_unique<Neighbourhood>(stage, work); }},
      {"put+fence", Family::one_sided,
       [&] { return std::make_unique<OneSided>(stage, work, Sync::fence); }, no_window},
      {"put+lock-all", Family::one_sided,
       [&] { return std::make_unique<OneSided>(stage, work, Sync::lock_all); }, no_window}};
}

}  // namespace transom::bench
