#include "core/util/arithmetic.hpp"
#include "mpi/runtime/installation.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

/// The first rank updates words on the last, which waits in MPI or replies to messages. Each
/// variant has its own words, and counts its updates to know what values they must have.
class Atomic : public Case {
 public:
  Atomic(Fixture& fixture, const Size& size)
      : Case(fixture),
        words_(size.bytes / sizeof(Word)),
        buffer_(fixture.area.allocate<Word>(words_)),
        direct_(fixture.area.allocate<Word>(words_)),
        window_(fixture, words_),
        private_(words_) {}

 protected:
  /// Times `update(n)` on the first rank, where `n` is the number of earlier updates.
  template <class Update, class Reply>
  Seconds repeat(Variant variant, std::size_t repeats, Update update, Reply reply) {
    const Word first = done_by(variant);
    const Seconds time = timed([&] {
      if (fixture_.is_first()) {
        for (Word before = first; before < first + repeats; ++before) update(before);
      } else if (variant == Variant::two_sided) {
        for (std::size_t i = 0; i < repeats; ++i) reply();
      }
    });
    done_by(variant) += repeats;
    fixture_.passive_barrier(variant);
    return time;
  }

  Word& done_by(Variant variant) { return done_.at(static_cast<std::size_t>(variant)); }

  std::size_t words_;
  SharedBuffer<Word> buffer_;
  SharedBuffer<Word> direct_;
  MpiWindow window_;
  AlignedWords private_;

 private:
  std::array<Word, variant_count> done_{};
};

enum class Kind : std::uint8_t { fetch_add, compare_exchange };

/// Increments one word, and checks every value that comes back.
template <Kind K>
class Counting final : public Atomic {
  static constexpr bool adds = K == Kind::fetch_add;

 public:
  using Atomic::Atomic;

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    if (!adds && variant == Variant::one_sided && fixture_.is_one_node() &&
        detail::mpi_name().starts_with("Open MPI 4")) {
      return "on one node, Open MPI 4 crashes in a 64-bit MPI_Compare_and_swap";
    }
    return {};
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const auto count = [&](auto update) {
      return repeat(
          variant, repeats, [&](Word before) { Payload::expect(update(before) == before); },
          [&] { reply(); });
    };
    switch (variant) {
      case Variant::transom:
        return count([&, remote = buffer_.on(fixture_.peer)](Word before) {
          return adds ? fixture_.dma.fetch_add(remote, 1)
                      : fixture_.dma.compare_exchange(remote, before, before + 1);
        });
      case Variant::one_sided: return count([&](Word before) { return with_mpi(before); });
      case Variant::two_sided:
        return count([&](Word before) {
          std::array<Word, 2> message{adds ? 1 : before + 1, before};
          send(fixture_, message);
          receive(fixture_, std::span(message).first(1));
          return message[0];
        });
      default: break;
    }
    return count([remote = std::atomic_ref(direct_.span(fixture_.peer)[0])](Word before) {
      if (adds) return remote.fetch_add(1);
      remote.compare_exchange_strong(before, before + 1);
      return before;
    });
  }

 private:
  Word with_mpi(Word before) {
    const Word operand = adds ? 1 : before + 1;
    Word previous = ~before;
    if (adds) {
      MPI_Fetch_and_op(&operand, &previous, MPI_UINT64_T, fixture_.peer, window_.at(0), MPI_SUM,
                       window_.handle());
    } else {
      MPI_Compare_and_swap(&operand, &before, &previous, MPI_UINT64_T, fixture_.peer, window_.at(0),
                           window_.handle());
    }
    window_.flush();
    return previous;
  }

  void reply() {
    std::array<Word, 2> message{};
    receive(fixture_, message);
    Word& word = private_.span()[0];
    const std::array previous{word};
    word = adds ? word + message[0] : word == message[1] ? message[0] : word;
    send(fixture_, previous);
  }
};

/// Accumulates an array and waits for completion. The sums are checked after each sample.
class Accumulate final : public Atomic {
 public:
  Accumulate(Fixture& fixture, const Size& size)
      : Atomic(fixture, size), payload_(words_), received_(words_) {}

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::span<const Word> values = payload_[0];
    const auto add = [&](std::span<const Word> sums, auto update) {
      const Seconds time = repeat(variant, repeats, update, [&] { reply(); });
      if (variant == Variant::one_sided) window_.sync();
      const auto is_sum = [&](Word sum, Word value) { return sum == value * done_by(variant); };
      Payload::expect(fixture_.is_first() || std::ranges::equal(sums, values, is_sum));
      return time;
    };
    const auto count = static_cast<int>(words_);
    switch (variant) {
      case Variant::transom:
        return add(buffer_.span(), [&, remote = buffer_.on(fixture_.peer)](Word) {
          fixture_.dma.accumulate(remote, values, Op::sum).wait();
        });
      case Variant::one_sided:
        return add(window_.words(), [&](Word) {
          MPI_Accumulate(values.data(), count, MPI_UINT64_T, fixture_.peer, window_.at(0), count,
                         MPI_UINT64_T, MPI_SUM, window_.handle());
          window_.flush();
        });
      case Variant::two_sided:
        return add(private_.span(), [&](Word) {
          send(fixture_, values);
          receive(fixture_, {});
        });
      default: break;
    }
    return add(direct_.span(), [&, remote = direct_.span(fixture_.peer)](Word) {
      for (std::size_t i = 0; i < remote.size(); ++i) {
        std::atomic_ref(remote[i]).fetch_add(values[i], std::memory_order_relaxed);
      }
    });
  }

 private:
  void reply() {
    const std::span<Word> sums = private_.span();
    receive(fixture_, received_.span());
    std::ranges::transform(sums, received_.span(), sums.begin(), std::plus<>());
    send(fixture_, {});
  }

  Payload payload_;
  AlignedWords received_;
};

}  // namespace

Pattern fetch_add_pattern() {
  return {.name = "fetch-add",
          .description = "an atomic addition that returns the old value",
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .set_up = set_up<Counting<Kind::fetch_add>>};
}

Pattern compare_exchange_pattern() {
  return {.name = "compare-exchange",
          .description = "an atomic compare-and-swap that succeeds",
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .set_up = set_up<Counting<Kind::compare_exchange>>};
}

Pattern accumulate_pattern() {
  return {.name = "accumulate",
          .description = "an atomic sum of 64-bit integers into an array, until it is done",
          .sizes = {{sizeof(Word)}, {256}, {4 * detail::kib}},
          .set_up = set_up<Accumulate>};
}

}  // namespace transom::bench
