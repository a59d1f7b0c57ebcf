#include "core/util/arithmetic.hpp"
#include "tool/bench/device/device_case.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

/// The copies in one repeat. Checking a large message fills a sample by itself, which would leave
/// one copy in it, and that would show the latency of a synchronization as much as any bandwidth.
constexpr std::size_t window = 8;

class DeviceBandwidth final : public DeviceCase {
 public:
  DeviceBandwidth(Fixture& fixture, const Size& size)
      : DeviceCase(fixture, size.bytes / sizeof(Word)),
        payload_(words_),
        source_(gpu_.allocate<Word>(payload_.all().size())),
        target_(gpu_.allocate<Word>(words_)) {
    upload(source_, payload_.all());
  }

  [[nodiscard]] double units_per_repeat() const override {
    return static_cast<double>(window * words_ * sizeof(Word));
  }

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    return variant == Variant::lower_bound ? "" : DeviceCase::skip_reason(variant);
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::size_t copies = repeats * window;
    if (variant == Variant::lower_bound && !gpu_.is_direct(fixture_.peer))
      return time_slower_stage(copies);
    const View<Word> message = source_.view().slice(Payload::start(++sample_count_), words_);
    MPI_Barrier(fixture_.comm);  // or the peer's check of the last sample could still hold the GPU
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < copies; ++i) move(variant, message);
      if (variant == Variant::transom && !gpu_.is_direct(fixture_.peer)) {
        dma_.fence();
        return dma_.synchronize();
      }
      variant == Variant::transom ? dma_.synchronize() : synchronize_stream();
      MPI_Barrier(fixture_.comm);
    });
    if (!fixture_.is_first()) payload_.check(sample_count_, download(target_));
    return time;
  }

 private:
  void move(Variant variant, const View<Word>& message) {
    const bool is_baseline = variant == Variant::two_sided || variant == Variant::cuda_aware;
    if (is_baseline)
      return fixture_.is_first() ? send(variant, message.data()) : receive(variant, target_.data());
    if (!fixture_.is_first()) return;
    if (variant == Variant::lower_bound)
      return copy(gpu_.pointer(target_.on(fixture_.peer)), message.data());
    dma_.put(target_.on(fixture_.peer), message);
  }

  /// Times the copies to the host and the messages between hosts separately, and returns the longer
  /// time. No pipeline of the two can be faster.
  Seconds time_slower_stage(std::size_t copies) {
    const Seconds bus = timed([&] {
      for (std::size_t i = 0; i < copies && fixture_.is_first(); ++i)
        copy(outgoing_.data(), source_.data());
      synchronize_stream();
    });
    MPI_Barrier(fixture_.comm);
    const Seconds network = timed([&] {
      for (std::size_t i = 0; i < copies; ++i) {
        fixture_.is_first() ? bench::send(fixture_, outgoing_.span())
                            : bench::receive(fixture_, outgoing_.span());
      }
      MPI_Barrier(fixture_.comm);
    });
    payload_.check(0, outgoing_.span());
    return std::max(bus, network);
  }

  Payload payload_;
  SharedBuffer<Word> source_;
  SharedBuffer<Word> target_;
  std::size_t sample_count_ = 0;
};

}  // namespace

Pattern device_bandwidth_pattern() {
  using detail::mib;
  return {.name = "bandwidth",
          .description = "a stream of copies from one GPU to the other",
          .unit = Unit::gigabytes_per_second,
          .sizes = {{mib}, {16 * mib}, {64 * mib}},
          .every_route = false,
          .set_up = set_up<DeviceBandwidth>};
}

}  // namespace transom::bench
