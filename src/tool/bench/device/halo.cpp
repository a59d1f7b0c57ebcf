#include "tool/bench/device/device.hpp"
#include "tool/bench/device/device_case.hpp"
#include "tool/bench/device/kernels.hpp"
#include "tool/bench/steps/rivals.hpp"

namespace transom::bench {
namespace {

using detail::halo::inward;
using detail::halo::outward;

/// The rivals gather all fields with one kernel, copy what leaves the rank to pinned memory, and
/// synchronize the stream; and the reverse.
class DeviceHalo final : public Workload {
 public:
  DeviceHalo(Stage& stage, const HaloShape& shape)
      : stage_(stage),
        problem_(stage, shape, detail::halo::SelfPeerMode::peer),
        on_host_(problem_.fields * problem_.cells),
        gpu_(stage.area, area_options(stage.options)),
        data_(gpu_.allocate<Word>(on_host_.size())) {
    const detail::halo::CommGraph& schedule = problem_.schedule;
    std::vector<detail::halo::Peer> links = schedule.peers;
    std::stable_partition(links.begin(), links.end(),
                          [&](const auto& link) { return link.rank != stage.rank; });
    for (const detail::halo::Direction way : {outward, inward}) {
      const std::vector<std::uint64_t> cells = schedule.list(way);
      std::vector<Word> list;
      for (const detail::halo::Peer& link : links) {
        for (std::size_t field = 0; field < problem_.fields; ++field) {
          for (std::size_t i = 0; i < link.cells[way]; ++i)
            list.push_back(field * problem_.cells + cells[link.first[way] + i]);
        }
        if (link.rank != stage.rank)
          (way == outward ? traffic_.out : traffic_.in).add(link.cells[way] * problem_.fields);
        if (link.rank != stage.rank && way == outward) traffic_.peers.push_back(link.rank);
      }
      lists_[way] = gpu_.allocate<Word>(list.size());
      packed_[way] = gpu_.allocate<Word>(list.size());
      dma_.copy(lists_[way], list).wait();
    }
  }

  ~DeviceHalo() override { gpu_.close(); }

  std::unique_ptr<Method> by_transom(Stage& stage) override {
    return std::make_unique<ByTransom>(*this, stage);
  }

  std::vector<Candidate> special_rivals() override {
    return {{"CUDA-aware", report::Family::two_sided,
             [this] { return std::make_unique<CudaAware>(*this); },
             stage_.options.cuda_aware ? "" : without_cuda_aware}};
  }

  void prepare(Word seed) override {
    problem_.fill(on_host_, seed);
    dma_.copy(data_, on_host_).wait();
  }

  bool is_right(Word seed, std::size_t /*steps*/) override {
    dma_.copy(on_host_, data_).wait();
    return problem_.has_right_ghosts(on_host_, seed);
  }

  void pack(std::span<Word> outbox) override {
    gather();
    copy(outbox.data(), packed_[outward].data(), outbox.size());
    settle();
  }

  void keep() override {
    const std::size_t own = packed_[outward].size() - traffic_.out.words;
    if (own > 0)
      copy(packed_[inward].data() + traffic_.in.words, packed_[outward].data() + traffic_.out.words,
           own);
  }

  void unpack(std::span<Word> inbox) override {
    copy(packed_[inward].data(), inbox.data(), inbox.size());
    scatter();
  }

  std::shared_ptr<void> adopt(std::span<Word> buffer) override {
    if (buffer.empty()) return {};
    auto registration = detail::gpu::memory_owner(cudaHostUnregister, "cudaHostUnregister");
    TRANSOM_CUDA(cudaHostRegister, buffer.data(), buffer.size_bytes(), cudaHostRegisterDefault);
    registration.reset(std::as_writable_bytes(buffer).data());
    return registration;
  }

  void compute(std::size_t amount) override {
    launch_computation(stream(), lists_[inward].data(), amount);
  }
  void settle() override { TRANSOM_CUDA(cudaStreamSynchronize, stream()); }

 private:
  class ByTransom final : public InPlace {
   public:
    ByTransom(DeviceHalo& work, Stage& stage)
        : InPlace(work),
          gpu_(stage.area, area_options(stage.options)),
          dma_(gpu_, work.stream()),
          halo_(work.problem_.make_halo(dma_)) {
      const std::size_t cells = work.problem_.cells;
      for (std::size_t field = 0; field < work.problem_.fields; ++field) {
        fields_.emplace_back(device_view(work.data_.data() + field * cells, cells));
      }
    }

    ~ByTransom() override { gpu_.close(); }

    void start() override { halo_.start(fields_); }
    void finish() override {
      halo_.finish();
      dma_.synchronize();  // which serves the neighbours, as the rivals' does not need to
    }

   private:
    DeviceWindowArea gpu_;
    StreamEngine dma_;
    Halo halo_;
    std::vector<HaloField> fields_;
  };

  class CudaAware final : public InPlace {
   public:
    explicit CudaAware(DeviceHalo& work)
        : InPlace(work), halo_(work), messages_(work.stage_.comm, work.traffic_) {}

    void start() override {
      messages_.post(halo_.packed_[inward].data());
      halo_.gather();
      halo_.settle();
      messages_.send(halo_.packed_[outward].data());
      halo_.keep();
    }

    void finish() override {
      messages_.wait();
      halo_.scatter();
    }

   private:
    DeviceHalo& halo_;
    Messages messages_;
  };

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_.get(); }

  void copy(Word* to, const Word* from, std::size_t words) const {
    TRANSOM_CUDA(cudaMemcpyAsync, to, from, words * sizeof(Word), cudaMemcpyDefault, stream());
  }

  void gather() {
    launch_gather(stream(), packed_[outward].data(), data_.data(), lists_[outward].data(),
                  lists_[outward].size());
  }

  void scatter() {
    launch_scatter(stream(), data_.data(), packed_[inward].data(), lists_[inward].data(),
                   lists_[inward].size());
  }

  Stage& stage_;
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

std::unique_ptr<Workload> make_device_halo(Stage& stage, const HaloShape& shape) {
  return std::make_unique<DeviceHalo>(stage, shape);
}

}  // namespace transom::bench
