#include "mpi/engine/check/side_bytes.hpp"

#include "core/util/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <type_traits>

namespace transom::detail::checking {
namespace {

/// Repeats `pattern` along one more axis, if the result is still a nested pattern.
bool try_to_repeat(RunPattern& pattern, const RunPattern::Axis& axis) {
  auto& [outer, middle, inner] = pattern.axes;
  if (axis.stride == 0) return true;
  if (outer.stride == 0 && axis.stride <= pattern.run) {
    pattern.run += (axis.count - 1) * axis.stride;
  } else if (axis.stride == outer.count * outer.stride) {
    outer.count *= axis.count;
  } else if (inner.stride == 0 && axis.stride >= pattern.length()) {
    pattern.axes = {axis, outer, middle};
  } else {
    return false;
  }
  return true;
}

/// A side, as one pattern at each step of some axes.
struct RepeatedPattern {
  RepeatedPattern(const CopyPlan& plan, Side side) : pattern{plan.run()}, start(plan.start(side)) {
    const auto stride = [side](const CopyPlan::Axis& axis) {
      return magnitude(axis.step[side].bytes);
    };
    const auto end = std::ranges::copy(plan.axes(), axes.begin()).out;
    for (auto next = axes.begin(); next != end; ++next) {
      std::iter_swap(next, std::ranges::min_element(next, end, {}, stride));
      const CopyPlan::Step step = next->step[side];
      if (step.indices != 0 || !try_to_repeat(pattern, {next->extent, stride(*next)})) {
        axes[axis_count++] = {next->extent, {step, step}};
      } else if (step.bytes < 0) {
        start = start.moved(step, next->extent - 1);
      }
    }
  }

  RunPattern pattern;
  CopyPlan::Cursor start;
  std::array<CopyPlan::Axis, max_dimensions> axes;  // only the first `axis_count` are set
  std::size_t axis_count = 0;
};

/// Calls `visit(address, bytes)` for each run. The sizes of lone elements are passed as constants,
/// so that they cost a load or a store, and no call.
template <class Visit>
void for_each_pattern_run(std::uintptr_t first, const RunPattern& pattern, Visit visit) {
  const auto in_runs_of = [&](auto bytes) {
    auto axes = pattern.axes;
    while (axes[2].stride == 0 && axes[0].stride + axes[1].stride != 0) {
      axes = {RunPattern::Axis(), axes[0], axes[1]};
    }
    for (std::uint64_t i = 0; i < axes[0].count; ++i) {
      for (std::uint64_t j = 0; j < axes[1].count; ++j) {
        const std::uintptr_t row = first + i * axes[0].stride + j * axes[1].stride;
        for (std::uint64_t k = 0; k < axes[2].count; ++k) visit(row + k * axes[2].stride, bytes);
      }
    }
  };
  switch (pattern.run) {
    case 4: return in_runs_of(std::integral_constant<std::size_t, 4>());
    case 8: return in_runs_of(std::integral_constant<std::size_t, 8>());
    case 16: return in_runs_of(std::integral_constant<std::size_t, 16>());
    default: return in_runs_of(pattern.run);
  }
}

/// Each step can be undone, so a change to a single word always changes the digest.
[[gnu::always_inline]] inline std::uint64_t absorb_word(std::uint64_t digest, std::uint64_t word) {
  const std::uint64_t product = (digest ^ word) * 0x9e3779b97f4a7c15U;
  return product << 29U | product >> 35U;
}

template <class Word = std::uint64_t>
[[gnu::always_inline]] inline Word word_at(std::uintptr_t address) {
  Word word = 0;
  std::memcpy(&word, to_pointer(address), sizeof word);
  return word;
}

/// A long run goes through four digests, as their multiplications can overlap.
[[gnu::always_inline]] inline std::uint64_t absorb_run(std::uint64_t digest, std::uintptr_t at,
                                                       std::size_t bytes) {
  if (bytes >= 64) {
    std::uint64_t second = 1;
    std::uint64_t third = 2;
    std::uint64_t fourth = 3;
    for (; bytes >= 32; at += 32, bytes -= 32) {
      digest = absorb_word(digest, word_at(at));
      second = absorb_word(second, word_at(at + 8));
      third = absorb_word(third, word_at(at + 16));
      fourth = absorb_word(fourth, word_at(at + 24));
    }
    digest = absorb_word(absorb_word(absorb_word(absorb_word(digest, 0), second), third), fourth);
  }
  for (; bytes >= 8; at += 8, bytes -= 8) digest = absorb_word(digest, word_at(at));
  for (; bytes >= 4; at += 4, bytes -= 4) digest = absorb_word(digest, word_at<std::uint32_t>(at));
  for (; bytes >= 1; ++at, --bytes) digest = absorb_word(digest, word_at<std::uint8_t>(at));
  return digest;
}

}  // namespace

void for_each_pattern(const CopyPlan& plan, Side side,
                      const std::function<void(std::uintptr_t, const RunPattern&)>& visit) {
  if (plan.axes().empty()) return visit(plan.start(side).address(), {plan.run()});
  const RepeatedPattern all(plan, side);

  // Neighbouring steps, such as consecutive indices, join into one pattern of longer runs.
  std::uintptr_t first = 0;
  RunPattern joined{0, all.pattern.axes};
  walk(std::span(all.axes).first(all.axis_count), all.start, all.start,
       [&](const CopyPlan::Cursor& at, const CopyPlan::Cursor& /*same*/) {
         const std::uintptr_t address = at.address();
         if (joined.run != 0 &&
             (address != first + joined.run ||
              !RunPattern{joined.run + all.pattern.run, joined.axes}.is_nested())) {
           visit(first, joined);
           joined.run = 0;
         }
         if (joined.run == 0) first = address;
         joined.run += all.pattern.run;
       });
  visit(first, joined);
}

std::uint64_t digest_of(const CopyPlan& plan, Side side) {
  std::uint64_t whole = 1;
  for_each_pattern(plan, side, [&whole](std::uintptr_t first, const RunPattern& pattern) {
    std::uint64_t digest = whole;  // a local, which the loads cannot alias
    for_each_pattern_run(first, pattern, [&digest](std::uintptr_t at, auto bytes) {
      digest = absorb_run(digest, at, bytes);
    });
    whole = digest;
  });
  return whole;
}

void poison_destination(const CopyPlan& plan) {
  for_each_pattern(plan, destination, [](std::uintptr_t first, const RunPattern& pattern) {
    for_each_pattern_run(first, pattern, [](std::uintptr_t at, auto bytes) {
      std::memset(to_pointer(at), 0xff, bytes);
    });
  });
}

}  // namespace transom::detail::checking
