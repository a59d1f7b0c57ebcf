#include "tool/bench/patterns/slots.hpp"

namespace transom::bench {
namespace {

using detail::kib;

/// One transfer at a time, each complete before the next. The last rank's memory is the far end.
class Latency : public Case {
 public:
  Latency(Stage& stage, const Size& size)
      : stage_(stage),
        payload_(size.bytes / sizeof(Word)),
        slots_(payload_.size()),
        far_words_(std::max(slots_.total_words(), payload_.all().size())),
        buffer_(stage.area.allocate<Word>(far_words_, {.alignment = 4096})),
        window_(stage, far_words_),
        private_(slots_.total_words()) {}

 protected:
  /// The first rank runs `origin`. The other runs `target`, or waits inside MPI if it has none.
  template <class Origin, class Target, class Check>
  Seconds run_batches(Contender contender, std::size_t repeats, Origin origin, Target target,
                      Check check) {
    const auto finish = [&](std::size_t used, std::size_t number) {
      stage_.meet(contender);
      check(used, number);
      MPI_Barrier(stage_.comm);
    };
    return stage_.is_first() ? slots_.run(repeats, origin, finish)
                             : slots_.run(repeats, target, finish);
  }

  static void passive(std::size_t /*slot*/, std::size_t /*number*/) {}

  Stage& stage_;
  Payload payload_;
  Slots slots_;
  std::size_t far_words_;
  SharedBuffer<Word> buffer_;
  PlainWindow window_;
  Words private_;
};

class PutLatency final : public Latency {
 public:
  using Latency::Latency;

  Seconds run(Contender contender, std::size_t repeats) override {
    const std::size_t words = payload_.size();
    const auto landing_in = [&](std::span<Word> all) {
      return [this, all, contender](std::size_t used, std::size_t number) {
        if (stage_.is_first()) return;
        if (contender == Contender::one_sided) window_.sync();
        slots_.check(payload_, all, used, number);
      };
    };
    switch (contender) {
      case Contender::transom: {
        const View<Word> there = buffer_.on(stage_.peer);
        const auto put = [&](std::size_t slot, std::size_t number) {
          stage_.dma.put(there.slice(slots_.start(slot), words), payload_[number]).wait();
        };
        return run_batches(contender, repeats, put, passive, landing_in(buffer_.span()));
      }
      case Contender::one_sided: {
        const auto put = [&](std::size_t slot, std::size_t number) {
          window_.put(payload_[number], slots_.start(slot));
          window_.flush();
        };
        return run_batches(contender, repeats, put, passive, landing_in(window_.words()));
      }
      case Contender::two_sided: {
        const auto tell = [&](std::size_t, std::size_t number) {
          send(stage_, payload_[number]);
          receive(stage_, {});
        };
        const auto acknowledge = [&](std::size_t slot, std::size_t) {
          receive(stage_, slots_.of(private_.span(), slot));
          send(stage_, {});
        };
        return run_batches(contender, repeats, tell, acknowledge, landing_in(private_.span()));
      }
      default: break;
    }
    Word* const there = buffer_.span(stage_.peer).data();
    const auto store = [&](std::size_t slot, std::size_t number) {
      std::memcpy(there + slots_.start(slot), payload_[number].data(), words * sizeof(Word));
      std::atomic_thread_fence(std::memory_order_seq_cst);
    };
    return run_batches(contender, repeats, store, passive, landing_in(buffer_.span()));
  }
};

class GetLatency final : public Latency {
 public:
  GetLatency(Stage& stage, const Size& size) : Latency(stage, size) {
    std::ranges::copy(payload_.all(), buffer_.data());
    if (!window_.words().empty()) {
      std::ranges::copy(payload_.all(), window_.words().begin());
      window_.sync();
    }
    stage.dma.fence();
  }

  Seconds run(Contender contender, std::size_t repeats) override {
    const std::size_t words = payload_.size();
    const auto here = [&](std::size_t slot) { return slots_.of(private_.span(), slot); };
    const auto check = [&](std::size_t used, std::size_t number) {
      if (stage_.is_first()) slots_.check(payload_, private_.span(), used, number);
    };
    switch (contender) {
      case Contender::transom: {
        const View<Word> there = buffer_.on(stage_.peer);
        const auto get = [&](std::size_t slot, std::size_t number) {
          stage_.dma.get(here(slot), there.slice(Payload::start(number), words)).wait();
        };
        return run_batches(contender, repeats, get, passive, check);
      }
      case Contender::one_sided: {
        const auto bytes = static_cast<int>(words * sizeof(Word));
        const auto get = [&](std::size_t slot, std::size_t number) {
          MPI_Get(here(slot).data(), bytes, MPI_BYTE, stage_.peer,
                  window_.at(Payload::start(number)), bytes, MPI_BYTE, window_.get());
          MPI_Win_flush_local(stage_.peer, window_.get());
        };
        return run_batches(contender, repeats, get, passive, check);
      }
      case Contender::two_sided: {
        const auto ask = [&](std::size_t slot, std::size_t number) {
          send(stage_, std::array<Word, 1>{number});
          receive(stage_, here(slot));
        };
        const auto answer = [&](std::size_t, std::size_t) {
          std::array<Word, 1> asked{};
          receive(stage_, asked);
          send(stage_, payload_[asked[0]]);
        };
        return run_batches(contender, repeats, ask, answer, check);
      }
      default: break;
    }
    const Word* const there = buffer_.span(stage_.peer).data();
    const auto load = [&](std::size_t slot, std::size_t number) {
      std::memcpy(here(slot).data(), there + Payload::start(number), words * sizeof(Word));
      std::atomic_thread_fence(std::memory_order_acquire);
    };
    return run_batches(contender, repeats, load, passive, check);
  }
};

}  // namespace

Pattern put_latency_pattern() {
  return {.name = "put-latency",
          .description = "a put, until it is in the target's memory",
          .unit = Unit::microseconds,
          .sizes = {{8}, {256}, {4 * kib}},
          .set_up = set_up<PutLatency>};
}

Pattern get_latency_pattern() {
  return {.name = "get-latency",
          .description = "a get of data that does not change, until it is here",
          .unit = Unit::microseconds,
          .sizes = {{8}, {256}, {4 * kib}},
          .set_up = set_up<GetLatency>};
}

}  // namespace transom::bench
