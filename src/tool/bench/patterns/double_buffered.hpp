#pragma once

#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {

/// In each step the first rank writes to the last, both synchronize, and the last checks the data.
/// Steps alternate between two halves of the target, so one is read while the other is written.
/// The two-sided baseline streams its messages. The extra one waits for an answer to each step,
/// and so learns what a fence tells: that the data is in place. Between nodes the lower bound is
/// the same, but packs as a library must.
class DoubleBufferedCase : public Case {
 public:
  static constexpr std::string_view extra_name = "answered";

  /// `words` is the size of one half.
  DoubleBufferedCase(Fixture& fixture, std::size_t words)
      : Case(fixture),
        half_(words),
        buffer_(fixture.area.allocate<Word>(2 * words, {.alignment = 4096})),
        window_(fixture, 2 * words),
        private_(2 * words) {}

  Seconds run(Variant variant, std::size_t repeats) final {
    const bool writes = fixture_.is_first();
    // Variants that share a buffer share a counter, to keep successive data apart.
    const bool sends = variant == Variant::two_sided || variant == Variant::extra ||
                       (variant == Variant::lower_bound && !fixture_.is_one_node());
    const std::size_t memory = sends ? 2 : variant == Variant::one_sided ? 1 : 0;
    const std::span<Word> destination =
        std::array{buffer_.span(), window_.words(), private_.span()}.at(memory);
    std::size_t& steps = steps_.at(memory);
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        const std::size_t number = steps++;
        const std::size_t start = number % 2 * half_;
        step(variant, writes, start, number);
        if (!writes) check(destination.subspan(start, half_), number);
      }
      if (variant == Variant::two_sided) MPI_Barrier(fixture_.comm);  // Sends return early.
    });
    if (!writes)
      Payload::expect(is_exact(destination.subspan((steps - 1) % 2 * half_, half_), steps - 1));
    return time;
  }

 protected:
  /// These transfer step `number` into one half, which begins at word `start`.
  virtual void put_with_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                                std::size_t number) = 0;
  virtual void put_with_mpi(const MpiWindow& window, std::size_t start, std::size_t number) = 0;
  virtual void store(std::span<Word> half, std::size_t number) = 0;
  virtual void send_step(std::size_t number) = 0;
  virtual void receive_step(std::span<Word> half) = 0;

  /// `send_step` for the lower bound, which may use nothing that the puts do not tell Transom.
  virtual void send_puts(std::size_t number) { send_step(number); }

  /// Reads all of a step's data, and checks its sum. This is timed.
  virtual void check(std::span<const Word> half, std::size_t number) const = 0;

  /// Returns whether every word is in its place. This is not timed.
  [[nodiscard]] virtual bool is_exact(std::span<const Word> half, std::size_t number) const = 0;

 private:
  void step(Variant variant, bool writes, std::size_t start, std::size_t number) {
    switch (variant) {
      case Variant::transom:
        if (writes) put_with_transom(buffer_, start, number);
        return fixture_.dma.fence();
      case Variant::one_sided:
        if (writes) {
          put_with_mpi(window_, start, number);
          window_.flush();
        }
        MPI_Barrier(fixture_.comm);
        return window_.sync();
      case Variant::two_sided:
      case Variant::extra:
        writes ? send_step(number) : receive_step(private_.span().subspan(start, half_));
        if (variant == Variant::extra) writes ? receive(fixture_, {}) : send(fixture_, {});
        return;
      default:
        if (!fixture_.is_one_node()) return fence_by_messages(writes, start, number);
        if (writes) store(buffer_.span(fixture_.peer).subspan(start, half_), number);
        return fixture_.flag_barrier();
    }
  }

  void fence_by_messages(bool writes, std::size_t start, std::size_t number) {
    if (writes) {
      send_puts(number);
      return receive(fixture_, {});
    }
    receive_step(private_.span().subspan(start, half_));
    send(fixture_, {});
  }

  std::size_t half_;
  SharedBuffer<Word> buffer_;
  MpiWindow window_;
  AlignedWords private_;
  std::array<std::size_t, 3> steps_{};
};

}  // namespace transom::bench
