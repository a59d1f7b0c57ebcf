#include "tool/bench/patterns/slots.hpp"

namespace transom::bench {
namespace {

using detail::kib;

/// Each transfer completes before the next starts. The first rank is the origin.
class Latency : public Case {
 public:
  Latency(Fixture& fixture, const Size& size)
      : Case(fixture),
        payload_(size.bytes / sizeof(Word)),
        slots_(payload_.size()),
        remote_words_(std::max(slots_.total_words(), payload_.all().size())),
        buffer_(fixture.area.allocate<Word>(remote_words_, {.alignment = 4096})),
        window_(fixture, remote_words_),
        private_(slots_.total_words()) {}

 protected:
  /// The first rank runs `origin`. The other runs `target`, and then waits in a barrier.
  template <class Origin, class Target, class Check>
  Seconds run_batches(Variant variant, std::size_t repeats, Origin origin, Target target,
                      Check check) {
    const auto finish = [&](std::size_t used, std::size_t number) {
      fixture_.passive_barrier(variant);
      check(used, number);
      MPI_Barrier(fixture_.comm);
    };
    return fixture_.is_first() ? slots_.run(repeats, origin, finish)
                               : slots_.run(repeats, target, finish);
  }

  static void passive(std::size_t /*slot*/, std::size_t /*number*/) {}

  Payload payload_;
  Slots slots_;
  std::size_t remote_words_;
  SharedBuffer<Word> buffer_;
  MpiWindow window_;
  AlignedWords private_;
};

class PutLatency final : public Latency {
 public:
  using Latency::Latency;

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::size_t words = payload_.size();
    const auto check_in = [&](std::span<Word> all) {
      return [this, all, variant](std::size_t used, std::size_t number) {
        if (fixture_.is_first()) return;
        if (variant == Variant::one_sided) window_.sync();
        slots_.check(payload_, all, used, number);
      };
    };
    switch (variant) {
      case Variant::transom: {
        const View<Word> remote = buffer_.on(fixture_.peer);
        const auto put = [&](std::size_t slot, std::size_t number) {
          fixture_.dma.put(remote.slice(slots_.start(slot), words), payload_[number]).wait();
        };
        return run_batches(variant, repeats, put, passive, check_in(buffer_.span()));
      }
      case Variant::one_sided: {
        const auto put = [&](std::size_t slot, std::size_t number) {
          window_.put(payload_[number], slots_.start(slot));
          window_.flush();
        };
        return run_batches(variant, repeats, put, passive, check_in(window_.words()));
      }
      case Variant::two_sided: {
        const auto send_data = [&](std::size_t, std::size_t number) {
          send(fixture_, payload_[number]);
          receive(fixture_, {});
        };
        const auto acknowledge = [&](std::size_t slot, std::size_t) {
          receive(fixture_, slots_.of(private_.span(), slot));
          send(fixture_, {});
        };
        return run_batches(variant, repeats, send_data, acknowledge, check_in(private_.span()));
      }
      default: break;
    }
    Word* const remote = buffer_.span(fixture_.peer).data();
    const auto store = [&](std::size_t slot, std::size_t number) {
      std::memcpy(remote + slots_.start(slot), payload_[number].data(), words * sizeof(Word));
      std::atomic_thread_fence(std::memory_order_seq_cst);
    };
    return run_batches(variant, repeats, store, passive, check_in(buffer_.span()));
  }
};

class GetLatency final : public Latency {
 public:
  GetLatency(Fixture& fixture, const Size& size) : Latency(fixture, size) {
    std::ranges::copy(payload_.all(), buffer_.data());
    window_.store(payload_.all());
    fixture.dma.fence();
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::size_t words = payload_.size();
    const auto local = [&](std::size_t slot) { return slots_.of(private_.span(), slot); };
    const auto check = [&](std::size_t used, std::size_t number) {
      if (fixture_.is_first()) slots_.check(payload_, private_.span(), used, number);
    };
    switch (variant) {
      case Variant::transom: {
        const View<Word> remote = buffer_.on(fixture_.peer);
        const auto get = [&](std::size_t slot, std::size_t number) {
          fixture_.dma.get(local(slot), remote.slice(Payload::start(number), words)).wait();
        };
        return run_batches(variant, repeats, get, passive, check);
      }
      case Variant::one_sided: {
        const auto get = [&](std::size_t slot, std::size_t number) {
          window_.get(local(slot), Payload::start(number));
          MPI_Win_flush_local(fixture_.peer, window_.handle());
        };
        return run_batches(variant, repeats, get, passive, check);
      }
      case Variant::two_sided: {
        const auto request = [&](std::size_t slot, std::size_t number) {
          send(fixture_, std::array<Word, 1>{number});
          receive(fixture_, local(slot));
        };
        const auto reply = [&](std::size_t, std::size_t) {
          std::array<Word, 1> asked{};
          receive(fixture_, asked);
          send(fixture_, payload_[asked[0]]);
        };
        return run_batches(variant, repeats, request, reply, check);
      }
      default: break;
    }
    const Word* const remote = buffer_.span(fixture_.peer).data();
    const auto load = [&](std::size_t slot, std::size_t number) {
      std::memcpy(local(slot).data(), remote + Payload::start(number), words * sizeof(Word));
      std::atomic_thread_fence(std::memory_order_acquire);
    };
    return run_batches(variant, repeats, load, passive, check);
  }
};

/// A put of every fourth word, at both ends, until it is complete. The lower bound is Transom's put
/// of as many contiguous words.
class Strided final : public Case {
 public:
  static constexpr std::size_t stride = 4;

  Strided(Fixture& fixture, const Size& size)
      : Case(fixture),
        count_(size.bytes / sizeof(Word)),
        payload_(count_ * stride),
        buffer_(fixture.area.allocate<Word>(payload_.size(), {.alignment = 4096})),
        window_(fixture, payload_.size()),
        private_(payload_.size()),
        packed_(count_, AlignedWords::for_sending) {
    MPI_Type_vector(static_cast<int>(count_), 1, stride, MPI_UINT64_T, type_.out());
    MPI_Type_commit(type_.out());
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const Seconds time = timed(repeats, [&] {
      const std::span<const Word> source = payload_[++puts_];
      if (fixture_.is_first()) {
        put(variant, source);
      } else if (variant == Variant::two_sided) {
        acknowledge();
      }
    });
    fixture_.passive_barrier(variant == Variant::lower_bound ? Variant::transom : variant);
    if (!fixture_.is_first()) check(variant);
    return time;
  }

 private:
  void put(Variant variant, std::span<const Word> source) {
    Engine& dma = fixture_.dma;
    switch (variant) {
      case Variant::transom:
        dma.put(buffer_.on(fixture_.peer).step(stride), view(source).step(stride));
        return dma.flush();
      case Variant::one_sided:
        MPI_Put(source.data(), 1, type_.get(), fixture_.peer, window_.at(0), 1, type_.get(),
                window_.handle());
        return window_.flush();
      case Variant::two_sided: {
        const std::span<Word> packed = packed_.span();
        for (std::size_t i = 0; i < packed.size(); ++i) packed[i] = source[i * stride];
        send(fixture_, packed);
        return receive(fixture_, {});
      }
      default:
        dma.put(buffer_.on(fixture_.peer).slice(0, count_), source.first(count_));
        return dma.flush();
    }
  }

  void acknowledge() {
    const std::span<Word> packed = packed_.span();
    Word* const to = private_.span().data();
    receive(fixture_, packed);
    for (std::size_t i = 0; i < packed.size(); ++i) to[i * stride] = packed[i];
    send(fixture_, {});
  }

  /// Checks the last put and the gaps that it must leave, and clears the memory for the next
  /// sample.
  void check(Variant variant) {
    const std::span<Word> arrived = variant == Variant::one_sided   ? window_.words()
                                    : variant == Variant::two_sided ? private_.span()
                                                                    : buffer_.span();
    if (variant == Variant::one_sided) window_.sync();
    for (std::size_t i = 0; i < arrived.size(); ++i) {
      const bool is_written = variant == Variant::lower_bound ? i < count_ : i % stride == 0;
      Payload::expect(std::exchange(arrived[i], 0) == (is_written ? payload_[puts_][i] : 0));
    }
    if (variant == Variant::one_sided) window_.sync();
  }

  std::size_t count_;
  Payload payload_;
  SharedBuffer<Word> buffer_;
  MpiWindow window_;
  AlignedWords private_;
  AlignedWords packed_;
  detail::Datatype type_;
  std::size_t puts_ = 0;
};

}  // namespace

Pattern put_latency_pattern() {
  return {.name = "put-latency",
          .description = "a put, until it is in the target's memory",
          .sizes = {{8}, {256}, {4 * kib}},
          .set_up = set_up<PutLatency>};
}

Pattern get_latency_pattern() {
  return {.name = "get-latency",
          .description = "a get of data that does not change, until it is here",
          .sizes = {{8}, {256}, {4 * kib}},
          .set_up = set_up<GetLatency>};
}

Pattern strided_pattern() {
  return {.name = "strided",
          .description = "a put of every fourth word and a flush; the floor is a contiguous put",
          .sizes = {{4 * kib}, {32 * kib}},
          .floor = Floor::transom,
          .spread = Strided::stride,
          .set_up = set_up<Strided>};
}

}  // namespace transom::bench
