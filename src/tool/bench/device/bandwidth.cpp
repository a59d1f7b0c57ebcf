#include "core/util/arithmetic.hpp"
#include "cuda/area/device_area_impl.hpp"
#include "tool/bench/device/device_case.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

class DeviceBandwidth final : public DeviceCase {
 public:
  DeviceBandwidth(Stage& stage, const Size& size)
      : DeviceCase(stage, size.bytes / sizeof(Word)),
        payload_(words_),
        source_(gpu_.allocate<Word>(payload_.all().size())),
        target_(gpu_.allocate<Word>(words_)) {
    upload(source_, payload_.all());
  }

  [[nodiscard]] double units() const override { return static_cast<double>(words_ * sizeof(Word)); }

  [[nodiscard]] std::string obstacle(Contender contender) const override {
    return contender == Contender::floor ? "" : DeviceCase::obstacle(contender);
  }

  Seconds run(Contender contender, std::size_t repeats) override {
    if (contender == Contender::floor && !gpu_.is_direct(stage_.peer))
      return by_slower_leg(repeats);
    const View<Word> message = source_.view().slice(Payload::start(++turns_), words_);
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) move(contender, message);
      if (contender == Contender::transom) {
        dma_.fence();
        return dma_.synchronize();
      }
      await_stream();
      MPI_Barrier(stage_.comm);
    });
    if (!stage_.is_first()) payload_.check(turns_, download(target_));
    return time;
  }

 private:
  void move(Contender contender, const View<Word>& message) {
    const bool is_rival = contender == Contender::two_sided || contender == Contender::cuda_aware;
    if (is_rival)
      return stage_.is_first() ? send(contender, message.data())
                               : receive(contender, target_.data());
    if (!stage_.is_first()) return;
    if (contender == Contender::floor) return copy(mapped_target(), message.data());
    dma_.put(target_.on(stage_.peer), message);
  }

  /// The peer's part, as CUDA IPC has mapped it.
  [[nodiscard]] Word* mapped_target() const {
    const auto& buffer = static_cast<const detail::gpu::DeviceAllocation&>(
        *detail::Access::inside(target_.view()).buffer);
    return detail::to_pointer<Word>(buffer.block->mapped.at(static_cast<std::size_t>(stage_.peer)));
  }

  /// Copies to the host alone, and messages between hosts alone. No pipeline beats the slower.
  Seconds by_slower_leg(std::size_t repeats) {
    const Seconds bus = timed([&] {
      for (std::size_t i = 0; i < repeats && stage_.is_first(); ++i)
        copy(outgoing_.data(), source_.data());
      await_stream();
    });
    MPI_Barrier(stage_.comm);
    const Seconds network = timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        stage_.is_first() ? bench::send(stage_, outgoing_.span())
                          : bench::receive(stage_, outgoing_.span());
      }
      MPI_Barrier(stage_.comm);
    });
    payload_.check(0, outgoing_.span());
    return std::max(bus, network);
  }

  Payload payload_;
  SharedBuffer<Word> source_;
  SharedBuffer<Word> target_;
  std::size_t turns_ = 0;
};

}  // namespace

Pattern device_bandwidth_pattern() {
  using detail::mib;
  return {.name = "bandwidth",
          .description = "a stream of copies from one GPU to the other",
          .unit = Unit::gigabytes_per_second,
          .sizes = {{mib}, {16 * mib}, {128 * mib}},
          .every_route = false,
          .set_up = set_up<DeviceBandwidth>};
}

}  // namespace transom::bench
