#include "core/util/arithmetic.hpp"
#include "mpi/runtime/installation.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>
#include <numeric>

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

enum class Layout : bool { contiguous, patch };

/// Accumulates an array and waits for completion. A patch is about square, and is the left half of
/// a matrix. The sums are checked after each sample.
template <Layout L>
class Accumulate final : public Atomic {
  static constexpr std::size_t spread = L == Layout::patch ? 2 : 1;

 public:
  Accumulate(Fixture& fixture, const Size& size)
      : Atomic(fixture, {spread * size.bytes}),
        payload_(words_ / spread),
        received_(payload_.size()),
        rows_(L == Layout::patch ? std::gcd(payload_.size(), side_of(payload_.size())) : 1),
        columns_(payload_.size() / rows_) {
    MPI_Type_vector(static_cast<int>(rows_), static_cast<int>(columns_),
                    static_cast<int>(spread * columns_), MPI_UINT64_T, patch_.out());
    MPI_Type_commit(patch_.out());
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const std::span<const Word> values = payload_[0];
    const auto add = [&](std::span<Word> sums, auto update) {
      const Seconds time = repeat(variant, repeats, update, [&] { reply(); });
      if (variant == Variant::one_sided) window_.sync();
      if (fixture_.is_first()) return time;
      const Word done = done_by(variant);
      for_each_cell(sums, values,
                    [&](Word sum, Word value) { Payload::expect(sum == value * done); });
      return time;
    };
    const auto count = static_cast<int>(values.size());
    switch (variant) {
      case Variant::transom:
        return add(buffer_.span(), [&, remote = part_of(buffer_.on(fixture_.peer))](Word) {
          fixture_.dma.accumulate(remote, values, Op::sum).wait();
        });
      case Variant::one_sided:
        return add(window_.words(), [&](Word) {
          MPI_Accumulate(values.data(), count, MPI_UINT64_T, fixture_.peer, window_.at(0),
                         L == Layout::patch ? 1 : count,
                         L == Layout::patch ? patch_.get() : MPI_UINT64_T, MPI_SUM,
                         window_.handle());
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
      for_each_cell(remote, values, add_to);
      std::atomic_thread_fence(std::memory_order_seq_cst);
    });
  }

 private:
  static constexpr auto add_to = [](Word& sum, Word value) { sum += value; };

  static std::size_t side_of(std::size_t words) {
    return std::size_t{1} << (detail::bits_in(words) - 1) / 2;
  }

  [[nodiscard]] auto part_of(const View<Word>& all) const {
    if constexpr (L == Layout::patch) {
      return all.shape(rows_, spread * columns_).box({0, 0}, {rows_, columns_});
    } else {
      return all;
    }
  }

  template <class Visit>
  void for_each_cell(std::span<Word> sums, std::span<const Word> values, Visit visit) const {
    const std::size_t columns = columns_;
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t i = 0; i < columns; ++i) {
        visit(sums[row * spread * columns + i], values[row * columns + i]);
      }
    }
  }

  void reply() {
    receive(fixture_, received_.span());
    for_each_cell(private_.span(), received_.span(), add_to);
    send(fixture_, {});
  }

  Payload payload_;
  AlignedWords received_;
  std::size_t rows_;
  std::size_t columns_;
  detail::Datatype patch_;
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
  return {
      .name = "accumulate",
      .description = "an atomic sum of 64-bit integers into an array, until it is done",
      .sizes = {{sizeof(Word)}, {256}, {4 * detail::kib}, {128 * detail::kib}, {2 * detail::mib}},
      .set_up = set_up<Accumulate<Layout::contiguous>>};
}

Pattern accumulate_patch_pattern() {
  return {.name = "accumulate-patch",
          .description = "the same into a patch of a matrix",
          .sizes = {{4 * detail::kib}, {128 * detail::kib}, {2 * detail::mib}},
          .every_route = false,
          .by_default = false,
          .spread = 2,
          .set_up = set_up<Accumulate<Layout::patch>>};
}

}  // namespace transom::bench
