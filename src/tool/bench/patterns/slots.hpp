#pragma once

#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {

/// Serves the patterns that time only the origin. Each transfer of a batch has its own slot, so all
/// of them can be checked after the clock has stopped.
class Slots {
 public:
  /// A batch is small enough to stay in cache, unless a single transfer is too large.
  explicit Slots(std::size_t words)
      : words_(words),
        pitch_(detail::align_up(words, detail::cache_line / sizeof(Word))),
        count_(std::clamp<std::size_t>(128 * detail::kib / sizeof(Word) / pitch_, 1, 512)) {}

  [[nodiscard]] std::size_t total_words() const noexcept { return count_ * pitch_; }
  [[nodiscard]] std::size_t start(std::size_t slot) const noexcept { return slot * pitch_; }
  [[nodiscard]] std::span<Word> of(std::span<Word> all, std::size_t slot) const noexcept {
    return all.subspan(start(slot), words_);
  }

  /// Times `transfer(slot, number)`, where `number` counts the batches and selects the message.
  /// Calls `finish(slots_used, number)` after each batch.
  template <class Transfer, class Finish>
  Seconds run(std::size_t repeats, Transfer transfer, Finish finish) {
    Seconds time{};
    for (std::size_t done = 0; done < repeats; done += count_) {
      const std::size_t used = std::min(count_, repeats - done);
      const std::size_t number = ++batches_;
      time += timed([&] {
        for (std::size_t slot = 0; slot < used; ++slot) transfer(slot, number);
      });
      finish(used, number);
    }
    return time;
  }

  /// Checks the slots, and then invalidates each so that old data cannot pass a later check.
  void check(const Payload& payload, std::span<Word> all, std::size_t used,
             std::size_t number) const {
    for (std::size_t slot = 0; slot < used; ++slot) {
      payload.check(number, of(all, slot));
      all[start(slot)] = 0;
    }
  }

 private:
  std::size_t words_;
  std::size_t pitch_;
  std::size_t count_;
  std::size_t batches_ = 0;
};

}  // namespace transom::bench
