#include "tool/bench/harness/busy_program.hpp"
#include "tool/bench/patterns/signalled.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using namespace std::chrono_literals;

void spin_for(Seconds length) {
  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() - start < length) {
  }
}

/// Calls `once` for each variant that will run. The first access to a rank may have to set up a
/// connection, so it is not timed.
template <class Once>
void connect_variants(const Fixture& fixture, Once once) {
  for (const Variant variant : host_variants) {
    const bool is_skipped = !fixture.options.skip_reason(name_of(variant)).empty();
    if (!is_skipped && fixture.skip_reason(variant).empty()) once(variant);
  }
}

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
    connect_variants(fixture, [&](Variant variant) { once(variant, 0ms); });
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    Seconds time{};
    for (std::size_t i = 0; i < repeats; ++i) time += once(variant, 300ms);
    return time;
  }

 private:
  Seconds once(Variant variant, Seconds busy_for) {
    Seconds time{};
    if (fixture_.is_first()) {
      std::ranges::fill(got_.span(), 0);
      spin_for(busy_for / 30);
      time = timed([&] { get(variant); });
      payload_.check(0, got_.span());
    } else {
      spin_for(busy_for * 31 / 30);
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

/// The first rank passes a message to the last, which has just begun to compute. The clock stops
/// when the source may be reused, as it may when `MPI_Send` returns.
class BusyPut final : public SignalledCase {
 public:
  BusyPut(Fixture& fixture, const Size& size) : SignalledCase(fixture, size, 1) {
    connect_variants(fixture, [&](Variant variant) { once(variant, 0ms); });
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    Seconds time{};
    for (std::size_t i = 0; i < repeats; ++i) time += once(variant, 100ms);
    return time;
  }

 private:
  Seconds once(Variant variant, Seconds busy_for) {
    Seconds time{};
    if (fixture_.is_first()) {
      spin_for(busy_for / 20);
      time = timed([&] { pass(variant).wait_source(); });
    } else {
      spin_for(busy_for);
      take(variant);
    }
    complete(variant);
    return time;
  }
};

/// In each step both ranks compute, and then hand each other a value. Each rank competes with a
/// busy program. The computation is a fixed amount of work, so it stops while a rank has no core.
class HandOver final : public SignalledCase {
 public:
  HandOver(Fixture& fixture, const Size& size)
      : SignalledCase(fixture, size, 2), amount_(amount_per_step()) {}

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    return variant == Variant::lower_bound ? "spinning is no floor on a core that is shared" : "";
  }

  [[nodiscard]] double units_per_repeat() const override { return steps; }
  [[nodiscard]] bool shares_cores() const override { return true; }

  Seconds run(Variant variant, std::size_t repeats) override {
    const Seconds time = timed(repeats * steps, [&] {
      compute_on_host(amount_);
      exchange(variant);
    });
    complete(variant);
    return time;
  }

 private:
  static constexpr std::size_t steps = 250;  // A sample spans many of the scheduler's time slices.

  static std::size_t amount_per_step() {
    constexpr std::size_t trial = 100'000;
    Seconds best = Seconds::max();
    for (int i = 0; i < 20; ++i) best = std::min(best, timed([] { compute_on_host(trial); }));
    return static_cast<std::size_t>(trial * (80us / best));
  }

  std::size_t amount_;
  BusyProgram neighbour_;
};

}  // namespace

Pattern busy_pattern() {
  return {.name = "busy",
          .description = "a get from a target that computes for 300 ms; see --progress-thread",
          .sizes = {{4096}},
          .is_long = true,
          .set_up = set_up<Busy>};
}

Pattern busy_put_pattern() {
  return {.name = "busy-put",
          .description = "a signalled put to a target that computes for 100 ms, until it returns",
          .sizes = {{sizeof(Word)}},
          .is_long = true,
          .set_up = set_up<BusyPut>};
}

Pattern hand_over_pattern() {
  return {.name = "hand-over",
          .description = "80 us of computing and a signalled value, beside two busy programs",
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .every_route = false,
          .by_default = false,
          .set_up = set_up<HandOver>};
}

}  // namespace transom::bench
