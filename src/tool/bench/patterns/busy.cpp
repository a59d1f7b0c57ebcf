#include "tool/bench/harness/payload.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using namespace std::chrono_literals;

/// The last rank computes, and makes no call. Soon after it has begun, the first reads from it.
class Busy final : public Case {
 public:
  Busy(Stage& stage, const Size& size)
      : stage_(stage),
        payload_(size.bytes / sizeof(Word)),
        buffer_(stage.area.allocate<Word>(payload_.size())),
        window_(stage, payload_.size()),
        got_(payload_.size()) {
    std::ranges::copy(payload_[0], buffer_.data());
    if (!window_.words().empty()) {
      std::ranges::copy(payload_[0], window_.words().begin());
      window_.sync();
    }
    stage.dma.fence();
    // The first access to a rank may have to connect to it.
    for (const Contender contender : host_contenders) {
      const bool is_skipped = !stage.options.objection_to(name_of(contender)).empty();
      if (!is_skipped && stage.obstacle(contender).empty()) once(contender, 0ms);
    }
  }

  Seconds run(Contender contender, std::size_t repeats) override {
    Seconds time{};
    for (std::size_t i = 0; i < repeats; ++i) time += once(contender, 300ms);
    return time;
  }

 private:
  static void compute(Seconds length) {
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < length) {
    }
  }

  Seconds once(Contender contender, Seconds busy_for) {
    Seconds time{};
    if (stage_.is_first()) {
      std::ranges::fill(got_.span(), 0);
      compute(busy_for / 30);
      time = timed([&] { get(contender); });
      payload_.check(0, got_.span());
    } else {
      compute(busy_for * 31 / 30);
      if (contender == Contender::two_sided) {
        receive(stage_, {});
        send(stage_, payload_[0]);
      }
    }
    stage_.meet(contender);
    return time;
  }

  void get(Contender contender) {
    const std::span<Word> here = got_.span();
    const auto bytes = static_cast<int>(here.size_bytes());
    switch (contender) {
      case Contender::transom: return stage_.dma.get(here, buffer_.on(stage_.peer)).wait();
      case Contender::one_sided:
        MPI_Get(here.data(), bytes, MPI_BYTE, stage_.peer, window_.at(0), bytes, MPI_BYTE,
                window_.get());
        return window_.flush();
      case Contender::two_sided: send(stage_, {}); return receive(stage_, here);
      default: std::ranges::copy(buffer_.span(stage_.peer), here.begin());
    }
  }

  Stage& stage_;
  Payload payload_;
  SharedBuffer<Word> buffer_;
  PlainWindow window_;
  Words got_;
};

}  // namespace

Pattern busy_pattern() {
  return {.name = "busy",
          .description = "a get from a target that computes for 300 ms; see --progress-thread",
          .unit = Unit::microseconds,
          .sizes = {{4096}},
          .once_a_turn = true,
          .set_up = set_up<Busy>};
}

}  // namespace transom::bench
