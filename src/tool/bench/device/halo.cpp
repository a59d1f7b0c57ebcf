#include "tool/bench/device/device.hpp"
#include "tool/bench/device/device_case.hpp"
#include "tool/bench/device/graph.hpp"
#include "tool/bench/device/kernels.hpp"
#include "tool/bench/steps/baselines.hpp"

namespace transom::bench {
namespace {

using detail::plan::leaf;
using detail::plan::Role;
using detail::plan::root;

/// The baselines gather all fields with one kernel, copy the outgoing cells to pinned memory, and
/// synchronize the stream. They receive by the same steps in reverse.
class DeviceHalo final : public Workload {
 public:
  DeviceHalo(Fixture& fixture, const HaloShape& shape)
      : fixture_(fixture),
        problem_(fixture, shape, detail::plan::MemorySpace::device),
        on_host_(problem_.fields * problem_.cells),
        gpu_(fixture.area, area_options(fixture.options)),
        data_(gpu_.allocate<Word>(on_host_.size())) {
    const detail::plan::CommGraph& graph = problem_.graph;
    std::vector<detail::plan::Peer> peers = graph.peers;
    std::stable_partition(peers.begin(), peers.end(),
                          [&](const auto& peer) { return peer.rank != fixture.rank; });
    for (const Role role : {root, leaf}) {
      const std::vector<std::uint64_t> cells = graph.flat_indices(role);
      std::vector<Word> list;
      for (const detail::plan::Peer& peer : peers) {
        for (std::size_t field = 0; field < problem_.fields; ++field) {
          for (std::size_t i = 0; i < peer.cells[role]; ++i)
            list.push_back(field * problem_.cells + cells[peer.first[role] + i]);
        }
        if (peer.rank != fixture.rank)
          (role == root ? layout_.out : layout_.in).add(peer.cells[role] * problem_.fields);
        if (peer.rank != fixture.rank && role == root) layout_.peers.push_back(peer.rank);
      }
      lists_[role] = gpu_.allocate<Word>(list.size());
      packed_[role] = gpu_.allocate<Word>(list.size());
      dma_.copy(lists_[role], list).wait();
    }
  }

  ~DeviceHalo() override { gpu_.close(); }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture, Way::by_default);
  }

  std::vector<StepVariant> extra_baselines() override {
    const auto by_transom = [this](const char* name, Way way) {
      return StepVariant{
          name, report::Family::other_workload,
          [this, way] { return std::make_unique<TransomMethod>(*this, fixture_, way); },
          gpu_.can_capture() ? "" : "words and graphs need ranks that are all direct"};
    };
    return {{"CUDA-aware", report::Family::two_sided,
             [this] { return std::make_unique<CudaAware>(*this); },
             fixture_.options.cuda_aware ? "" : without_cuda_aware},
            by_transom("words", Way::by_words),
            by_transom("graph", Way::in_a_graph)};
  }

  void prepare(Word seed) override {
    problem_.fill(on_host_, seed);
    dma_.copy(data_, on_host_).wait();
  }

  bool is_correct(Word seed, std::size_t /*steps*/) override {
    dma_.copy(on_host_, data_).wait();
    return problem_.has_correct_ghosts(on_host_, seed);
  }

  void pack(std::span<Word> send_buffer) override {
    gather();
    copy(send_buffer.data(), packed_[root].data(), send_buffer.size());
    synchronize();
  }

  void do_local_part() override {
    const std::size_t own = packed_[root].size() - layout_.out.words;
    if (own > 0)
      copy(packed_[leaf].data() + layout_.in.words, packed_[root].data() + layout_.out.words, own);
  }

  void unpack(std::span<Word> recv_buffer) override {
    copy(packed_[leaf].data(), recv_buffer.data(), recv_buffer.size());
    scatter();
  }

  std::shared_ptr<void> pin(std::span<Word> buffer) override {
    if (buffer.empty()) return {};
    return detail::gpu::register_host_memory(std::as_writable_bytes(buffer));
  }

  void compute(std::size_t amount) override {
    launch_computation(stream(), lists_[leaf].data(), amount);
  }
  void synchronize() override { TRANSOM_CUDA(cudaStreamSynchronize, stream()); }

 private:
  enum class Way : std::uint8_t { by_default, by_words, in_a_graph };

  static DeviceWindowAreaOptions options_for(const Fixture& fixture, Way way) {
    DeviceWindowAreaOptions options = area_options(fixture.options);
    if (way == Way::by_words) options.signalling = Signalling::words;
    return options;
  }

  class TransomMethod final : public InPlaceMethod {
   public:
    TransomMethod(DeviceHalo& work, Fixture& fixture, Way way)
        : InPlaceMethod(work),
          gpu_(fixture.area, options_for(fixture, way)),
          dma_(gpu_, work.stream()),
          halo_(work.problem_.make_halo(dma_)) {
      const std::size_t cells = work.problem_.cells;
      for (std::size_t field = 0; field < work.problem_.fields; ++field) {
        fields_.emplace_back(device_view(work.data_.data() + field * cells, cells));
      }
      if (way == Way::in_a_graph)
        graph_.emplace(work.stream(), [this] { halo_.exchange(fields_); });
    }

    ~TransomMethod() override { gpu_.close(); }

    void start() override { graph_ ? graph_->launch() : halo_.start(fields_); }
    void finish() override {
      if (graph_) return;
      halo_.finish();
      dma_.synchronize();  // This makes progress for the neighbours. A baseline has no such need.
    }
    void run() override {
      if (graph_) return graph_->launch();
      halo_.exchange(fields_);
      dma_.synchronize();
    }

   private:
    DeviceWindowArea gpu_;
    StreamEngine dma_;
    Halo halo_;
    std::vector<HaloField> fields_;
    std::optional<Graph> graph_;
  };

  class CudaAware final : public InPlaceMethod {
   public:
    explicit CudaAware(DeviceHalo& work)
        : InPlaceMethod(work), halo_(work), messages_(work.fixture_.comm, work.layout_) {}

    void start() override {
      messages_.post(halo_.packed_[leaf].data());
      halo_.gather();
      halo_.synchronize();
      messages_.send(halo_.packed_[root].data());
      halo_.do_local_part();
    }

    void finish() override {
      messages_.wait();
      halo_.scatter();
    }

   private:
    DeviceHalo& halo_;
    MessageSet messages_;
  };

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_.get(); }

  void copy(Word* to, const Word* from, std::size_t words) const {
    TRANSOM_CUDA(cudaMemcpyAsync, to, from, words * sizeof(Word), cudaMemcpyDefault, stream());
  }

  void gather() {
    launch_gather(stream(), packed_[root].data(), data_.data(), lists_[root].data(),
                  lists_[root].size());
  }

  void scatter() {
    launch_scatter(stream(), data_.data(), packed_[leaf].data(), lists_[leaf].data(),
                   lists_[leaf].size());
  }

  Fixture& fixture_;
  HaloProblem problem_;
  std::vector<Word> on_host_;
  DeviceWindowArea gpu_;
  detail::gpu::Stream stream_ = detail::gpu::make_stream();
  StreamEngine dma_{gpu_, stream()};
  SharedBuffer<Word> data_;
  std::array<SharedBuffer<Word>, 2> lists_;
  std::array<SharedBuffer<Word>, 2> packed_;
};

}  // namespace

std::unique_ptr<Workload> make_device_halo(Fixture& fixture, const HaloShape& shape) {
  return std::make_unique<DeviceHalo>(fixture, shape);
}

}  // namespace transom::bench
