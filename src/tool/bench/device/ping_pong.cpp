#include "core/util/arithmetic.hpp"
#include "tool/bench/device/device_case.hpp"
#include "tool/bench/device/kernels.hpp"

namespace transom::bench {
namespace {

enum class Notification : bool { signal, fence };

/// Each rank adds 1 to every word that it receives, so a late or lost message shows in the last
/// one.
template <Notification By>
class DevicePingPong final : public DeviceCase {
 public:
  DevicePingPong(Fixture& fixture, const Size& size)
      : DeviceCase(fixture, size.bytes / sizeof(Word)),
        recv_buffer_(gpu_.allocate<Word>(words_)),
        send_buffer_(gpu_.allocate<Word>(words_)),
        arrived_(gpu_.signal()) {}

  [[nodiscard]] double units_per_repeat() const override { return 2; }

  Seconds run(Variant variant, std::size_t repeats) override {
    const Seconds time = time_round_trips(
        variant, repeats, [&] { send_message(variant); }, [&] { wait_for_message(variant); });
    rounds_ += repeats;
    Payload::expect(download(send_buffer_) ==
                    std::vector(words_, 2 * rounds_ - (fixture_.is_first() ? 0 : 1)));
    return time;
  }

 private:
  void send_message(Variant variant) {
    if (variant != Variant::transom) return send(variant, send_buffer_.data());
    if constexpr (By == Notification::signal) {
      dma_.put(recv_buffer_.on(fixture_.peer), send_buffer_, arrived_);
    } else {
      dma_.put(recv_buffer_.on(fixture_.peer), send_buffer_);
      dma_.fence();
    }
  }

  void wait_for_message(Variant variant) {
    if (variant != Variant::transom) {
      receive(variant, recv_buffer_.data());
    } else {
      By == Notification::signal ? dma_.wait(arrived_, ++signals_) : dma_.fence();
    }
    launch_increment(stream(), send_buffer_.data(), recv_buffer_.data(), words_);
  }

  SharedBuffer<Word> recv_buffer_;
  SharedBuffer<Word> send_buffer_;
  Signal arrived_;
  Word signals_ = 0;
  Word rounds_ = 0;
};

}  // namespace

Pattern device_ping_pong_pattern() {
  return {.name = "ping-pong",
          .description = "from a kernel that writes a message to the peer's kernel that reads it",
          .sizes = {{8}, {64 * detail::kib}, {detail::mib}},
          .every_route = false,
          .set_up = set_up<DevicePingPong<Notification::signal>>};
}

Pattern device_fence_pattern() {
  return {.name = "fence",
          .description = "a ping-pong between kernels, by a put and a fence each way",
          .sizes = {{8}, {detail::mib}},
          .set_up = set_up<DevicePingPong<Notification::fence>>};
}

}  // namespace transom::bench
