#pragma once

#include "tool/bench/harness/payload.hpp"

namespace transom::bench {

/// A pattern of steps: the first rank writes into the last, they synchronize, and the last reads
/// and checks it all. Steps alternate between two halves of the target, so one is read while the
/// next is written.
class Stepped : public Case {
 public:
  /// A half has room for `words`.
  Stepped(Stage& stage, std::size_t words)
      : stage_(stage),
        half_(words),
        buffer_(stage.area.allocate<Word>(2 * words, {.alignment = 4096})),
        window_(stage, 2 * words),
        private_(2 * words) {}

  Seconds run(Contender contender, std::size_t repeats) final {
    const bool writes = stage_.is_first();
    const std::span<Word> landing = contender == Contender::one_sided   ? window_.words()
                                    : contender == Contender::two_sided ? private_.span()
                                                                        : buffer_.span();
    // Transom and the floor share a buffer, and so a count: a half never gets a message twice.
    std::size_t& steps = steps_.at(static_cast<std::size_t>(contender) % 3);
    const Seconds time = timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        const std::size_t number = steps++;
        const std::size_t start = number % 2 * half_;
        step(contender, writes, start, number);
        if (!writes) check(landing.subspan(start, half_), number);
      }
      if (contender == Contender::two_sided) MPI_Barrier(stage_.comm);  // sends return early
    });
    if (!writes)
      Payload::expect(is_exact(landing.subspan((steps - 1) % 2 * half_, half_), steps - 1));
    return time;
  }

 protected:
  /// Each writes step `number` into the half that begins at word `start`.
  virtual void put_by_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                              std::size_t number) = 0;
  virtual void put_by_mpi(const PlainWindow& window, std::size_t start, std::size_t number) = 0;
  virtual void store(std::span<Word> half, std::size_t number) = 0;
  virtual void send_step(std::size_t number) = 0;
  virtual void receive_step(std::span<Word> half) = 0;

  /// Reads all of a step, and checks its sum.
  virtual void check(std::span<const Word> half, std::size_t number) const = 0;

  /// Whether every word is in its place, which is asked off the clock.
  [[nodiscard]] virtual bool is_exact(std::span<const Word> half, std::size_t number) const = 0;

  Stage& stage_;

 private:
  void step(Contender contender, bool writes, std::size_t start, std::size_t number) {
    switch (contender) {
      case Contender::transom:
        if (writes) put_by_transom(buffer_, start, number);
        return stage_.dma.fence();
      case Contender::one_sided:
        if (writes) {
          put_by_mpi(window_, start, number);
          window_.flush();
        }
        MPI_Barrier(stage_.comm);
        return window_.sync();
      case Contender::two_sided:
        return writes ? send_step(number) : receive_step(private_.span().subspan(start, half_));
      default:
        if (writes) store(buffer_.span(stage_.peer).subspan(start, half_), number);
        return stage_.bare_barrier();
    }
  }

  std::size_t half_;
  SharedBuffer<Word> buffer_;
  PlainWindow window_;
  Words private_;
  std::array<std::size_t, 3> steps_{};
};

}  // namespace transom::bench
