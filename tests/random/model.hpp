/// \file
/// What a buffer holds when a program's operations are carried out one after the other, and which
/// operations may follow without a race. Every rank keeps the model of all ranks.
#pragma once

#include "support/operations.hpp"

#include <transom/dma/op.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace transom::test {

using Word = std::int64_t;
using Positions = std::vector<std::size_t>;

/// How an element has been touched since the last fence.
struct Touch {
  enum Kind : std::uint8_t { none, read, written, combined };
  static constexpr int several = -1;

  Kind kind = none;
  Op op = Op::sum;
  int engine = several;       ///< Numbered over all ranks.
  std::uint64_t flushes = 0;  ///< Of that engine, until then.

  [[nodiscard]] bool commutes_with(const Touch& next) const {
    return kind == next.kind && kind != written && op == next.op;
  }
  [[nodiscard]] bool is_over_for(const Touch& next) const {
    return kind == none || (engine == next.engine && flushes < next.flushes);
  }
};

/// One rank's part of a buffer.
class ModelPart {
 public:
  explicit ModelPart(std::size_t count) : values(count), touches_(count) {}

  /// Records `next`, unless it would race.
  [[nodiscard]] bool admit(const Positions& positions, const Touch& next) {
    const auto is_free = [&](std::size_t at) {
      return touches_[at].is_over_for(next) || touches_[at].commutes_with(next);
    };
    if (!std::ranges::all_of(positions, is_free)) return false;
    for (const std::size_t at : positions) {
      Touch& touch = touches_[at];
      if (touch.kind == Touch::none) {
        touch = next;
      } else if (touch.commutes_with(next)) {
        touch.engine = touch.engine == next.engine ? next.engine : Touch::several;
        touch.flushes = next.flushes;
      } else {
        touch = {Touch::written, Op::sum, next.engine, next.flushes};
      }
    }
    return true;
  }

  /// Keeps all ranks off elements that their owner may be loading.
  void seal(const Positions& positions) {
    for (const std::size_t at : positions) touches_[at] = {Touch::written};
  }
  void fence() { std::ranges::fill(touches_, Touch()); }

  [[nodiscard]] std::vector<Word> at(const Positions& positions) const {
    std::vector<Word> found(positions.size());
    std::ranges::transform(positions, found.begin(), [&](std::size_t i) { return values[i]; });
    return found;
  }

  std::vector<Word> values;

 private:
  std::vector<Touch> touches_;
};

}  // namespace transom::test
