#include "core/arithmetic.hpp"
#include "mpi/installation.hpp"
#include "tool/bench/harness/payload.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

/// The first rank updates words of the last, which waits inside MPI or serves the messages. Each
/// contender has its own words, and counts its updates so as to know what they must hold.
class Atomic : public Case {
 public:
  Atomic(Stage& stage, const Size& size)
      : stage_(stage),
        words_(size.bytes / sizeof(Word)),
        buffer_(stage.area.allocate<Word>(words_)),
        bare_(stage.area.allocate<Word>(words_)),
        window_(stage, words_),
        private_(words_) {}

 protected:
  /// Calls `update` with the number of updates before it.
  template <class Update, class Serve>
  Seconds repeat(Contender contender, std::size_t repeats, Update update, Serve serve) {
    const Word first = done_by(contender);
    const Seconds time = timed([&] {
      if (stage_.is_first()) {
        for (Word before = first; before < first + repeats; ++before) update(before);
      } else if (contender == Contender::two_sided) {
        for (std::size_t i = 0; i < repeats; ++i) serve();
      }
    });
    done_by(contender) += repeats;
    stage_.meet(contender);
    return time;
  }

  Word& done_by(Contender contender) { return done_.at(static_cast<std::size_t>(contender)); }

  Stage& stage_;
  std::size_t words_;
  SharedBuffer<Word> buffer_;
  SharedBuffer<Word> bare_;
  PlainWindow window_;
  Words private_;

 private:
  std::array<Word, contender_count> done_{};
};

enum class Kind : std::uint8_t { fetch_add, compare_exchange };

/// Counts up by one at a time, and checks every value that comes back.
template <Kind K>
class Counting final : public Atomic {
  static constexpr bool adds = K == Kind::fetch_add;

 public:
  using Atomic::Atomic;

  [[nodiscard]] std::string obstacle(Contender contender) const override {
    if (!adds && contender == Contender::one_sided && stage_.is_one_node() &&
        detail::mpi_name().starts_with("Open MPI 4")) {
      return "on one node, Open MPI 4 crashes in a 64-bit MPI_Compare_and_swap";
    }
    return {};
  }

  Seconds run(Contender contender, std::size_t repeats) override {
    const auto count = [&](auto update) {
      return repeat(
          contender, repeats, [&](Word before) { Payload::expect(update(before) == before); },
          [&] { serve(); });
    };
    switch (contender) {
      case Contender::transom:
        return count([&, there = buffer_.on(stage_.peer)](Word before) {
          return adds ? stage_.dma.fetch_add(there, 1)
                      : stage_.dma.compare_exchange(there, before, before + 1);
        });
      case Contender::one_sided: return count([&](Word before) { return by_mpi(before); });
      case Contender::two_sided:
        return count([&](Word before) {
          std::array<Word, 2> message{adds ? 1 : before + 1, before};
          send(stage_, message);
          receive(stage_, std::span(message).first(1));
          return message[0];
        });
      default: break;
    }
    return count([there = std::atomic_ref(bare_.span(stage_.peer)[0])](Word before) {
      if (adds) return there.fetch_add(1);
      there.compare_exchange_strong(before, before + 1);
      return before;
    });
  }

 private:
  Word by_mpi(Word before) {
    const Word operand = adds ? 1 : before + 1;
    Word held = ~before;
    if (adds) {
      MPI_Fetch_and_op(&operand, &held, MPI_UINT64_T, stage_.peer, window_.at(0), MPI_SUM,
                       window_.get());
    } else {
      MPI_Compare_and_swap(&operand, &before, &held, MPI_UINT64_T, stage_.peer, window_.at(0),
                           window_.get());
    }
    window_.flush();
    return held;
  }

  void serve() {
    std::array<Word, 2> message{};
    receive(stage_, message);
    Word& word = private_.span()[0];
    const std::array held{word};
    word = adds ? word + message[0] : word == message[1] ? message[0] : word;
    send(stage_, held);
  }
};

/// Adds an array, and waits until it is added. The sums are checked after each turn.
class Accumulate final : public Atomic {
 public:
  Accumulate(Stage& stage, const Size& size)
      : Atomic(stage, size), payload_(words_), received_(words_) {}

  Seconds run(Contender contender, std::size_t repeats) override {
    const std::span<const Word> values = payload_[0];
    const auto add = [&](std::span<const Word> sums, auto update) {
      const Seconds time = repeat(contender, repeats, update, [&] { serve(); });
      if (contender == Contender::one_sided) window_.sync();
      const auto is_sum = [&](Word sum, Word value) { return sum == value * done_by(contender); };
      Payload::expect(stage_.is_first() || std::ranges::equal(sums, values, is_sum));
      return time;
    };
    const auto count = static_cast<int>(words_);
    switch (contender) {
      case Contender::transom:
        return add(buffer_.span(), [&, there = buffer_.on(stage_.peer)](Word) {
          stage_.dma.accumulate(there, values, Op::sum).wait();
        });
      case Contender::one_sided:
        return add(window_.words(), [&](Word) {
          MPI_Accumulate(values.data(), count, MPI_UINT64_T, stage_.peer, window_.at(0), count,
                         MPI_UINT64_T, MPI_SUM, window_.get());
          window_.flush();
        });
      case Contender::two_sided:
        return add(private_.span(), [&](Word) {
          send(stage_, values);
          receive(stage_, {});
        });
      default: break;
    }
    return add(bare_.span(), [&, there = bare_.span(stage_.peer)](Word) {
      for (std::size_t i = 0; i < there.size(); ++i) {
        std::atomic_ref(there[i]).fetch_add(values[i], std::memory_order_relaxed);
      }
    });
  }

 private:
  void serve() {
    const std::span<Word> sums = private_.span();
    receive(stage_, received_.span());
    std::ranges::transform(sums, received_.span(), sums.begin(), std::plus<>());
    send(stage_, {});
  }

  Payload payload_;
  Words received_;
};

}  // namespace

Pattern fetch_add_pattern() {
  return {.name = "fetch-add",
          .description = "an atomic addition that returns the old value",
          .unit = Unit::microseconds,
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .set_up = set_up<Counting<Kind::fetch_add>>};
}

Pattern compare_exchange_pattern() {
  return {.name = "compare-exchange",
          .description = "an atomic compare-and-swap that succeeds",
          .unit = Unit::microseconds,
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .set_up = set_up<Counting<Kind::compare_exchange>>};
}

Pattern accumulate_pattern() {
  return {.name = "accumulate",
          .description = "an atomic sum of 64-bit integers into an array, until it is done",
          .unit = Unit::microseconds,
          .sizes = {{sizeof(Word)}, {256}, {4 * detail::kib}},
          .set_up = set_up<Accumulate>};
}

}  // namespace transom::bench
