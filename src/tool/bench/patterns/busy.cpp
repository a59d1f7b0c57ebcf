#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using namespace std::chrono_literals;

/// The first rank reads from the last, which has just begun to compute without calling MPI.
class Busy final : public Case {
 public:
  Busy(Fixture& fixture, const Size& size)
      : Case(fixture),
        payload_(size.bytes / sizeof(Word)),
        buffer_(fixture.area.allocate<Word>(payload_.size())),
        window_(fixture, payload_.size()),
        got_(payload_.size()) {
    std::ranges::copy(payload_[0], buffer_.data());
    window_.store(payload_[0]);
    fixture.dma.fence();
    // The first access to a rank may have to set up a connection, so it is not timed.
    for (const Variant variant : host_variants) {
      const bool is_skipped = !fixture.options.skip_reason(name_of(variant)).empty();
      if (!is_skipped && fixture.skip_reason(variant).empty()) once(variant, 0ms);
    }
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    Seconds time{};
    for (std::size_t i = 0; i < repeats; ++i) time += once(variant, 300ms);
    return time;
  }

 private:
  static void compute(Seconds length) {
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < length) {
    }
  }

  Seconds once(Variant variant, Seconds busy_for) {
    Seconds time{};
    if (fixture_.is_first()) {
      std::ranges::fill(got_.span(), 0);
      compute(busy_for / 30);
      time = timed([&] { get(variant); });
      payload_.check(0, got_.span());
    } else {
      compute(busy_for * 31 / 30);
      if (variant == Variant::two_sided) {
        receive(fixture_, {});
        send(fixture_, payload_[0]);
      }
    }
    fixture_.passive_barrier(variant);
    return time;
  }

  void get(Variant variant) {
    const std::span<Word> local = got_.span();

    switch (variant) {
      case Variant::transom: return fixture_.dma.get(local, buffer_.on(fixture_.peer)).wait();
      case Variant::one_sided: window_.get(local, 0); return window_.flush();
      case Variant::two_sided: send(fixture_, {}); return receive(fixture_, local);
      default: std::ranges::copy(buffer_.span(fixture_.peer), local.begin());
    }
  }

  Payload payload_;
  SharedBuffer<Word> buffer_;
  MpiWindow window_;
  AlignedWords got_;
};

}  // namespace

Pattern busy_pattern() {
  return {.name = "busy",
          .description = "a get from a target that computes for 300 ms; see --progress-thread",
          .sizes = {{4096}},
          .is_long = true,
          .set_up = set_up<Busy>};
}

}  // namespace transom::bench
