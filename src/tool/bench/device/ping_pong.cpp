#include "core/util/arithmetic.hpp"
#include "tool/bench/device/device_case.hpp"
#include "tool/bench/device/kernels.hpp"

namespace transom::bench {
namespace {

enum class HandOver : bool { signal, fence };

/// Each hand-over adds 1 to every word, so the last one shows whether any was late or lost.
template <HandOver By>
class DevicePingPong final : public DeviceCase {
 public:
  DevicePingPong(Stage& stage, const Size& size)
      : DeviceCase(stage, size.bytes / sizeof(Word)),
        inbox_(gpu_.allocate<Word>(words_)),
        outbox_(gpu_.allocate<Word>(words_)),
        arrived_(gpu_.signal()) {}

  [[nodiscard]] double units() const override { return 2; }

  Seconds run(Contender contender, std::size_t repeats) override {
    const bool serves = stage_.is_first();
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        if (serves) pass(contender);
        take(contender);
        launch_answer(stream(), outbox_.data(), inbox_.data(), words_);
        if (!serves) pass(contender);
      }
      contender == Contender::transom ? dma_.synchronize() : await_stream();
    });
    rounds_ += repeats;
    Payload::expect(download(outbox_) == std::vector(words_, 2 * rounds_ - (serves ? 0 : 1)));
    return time;
  }

 private:
  void pass(Contender contender) {
    if (contender != Contender::transom) return send(contender, outbox_.data());
    if constexpr (By == HandOver::signal) {
      dma_.put(inbox_.on(stage_.peer), outbox_, arrived_);
    } else {
      dma_.put(inbox_.on(stage_.peer), outbox_);
      dma_.fence();
    }
  }

  void take(Contender contender) {
    if (contender != Contender::transom) return receive(contender, inbox_.data());
    By == HandOver::signal ? dma_.wait(arrived_, ++signals_) : dma_.fence();
  }

  SharedBuffer<Word> inbox_;
  SharedBuffer<Word> outbox_;
  Signal arrived_;
  Word signals_ = 0;
  Word rounds_ = 0;
};

}  // namespace

Pattern device_ping_pong_pattern() {
  return {.name = "ping-pong",
          .description = "from a kernel that writes a message to the peer's kernel that reads it",
          .unit = Unit::microseconds,
          .sizes = {{8}, {64 * detail::kib}, {detail::mib}},
          .every_route = false,
          .set_up = set_up<DevicePingPong<HandOver::signal>>};
}

Pattern device_fence_pattern() {
  return {.name = "fence",
          .description = "a ping-pong between kernels, by a put and a fence each way",
          .unit = Unit::microseconds,
          .sizes = {{8}, {detail::mib}},
          .set_up = set_up<DevicePingPong<HandOver::fence>>};
}

}  // namespace transom::bench
