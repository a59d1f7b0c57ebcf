/// \file
/// The kernel that packs, unpacks, gathers, scatters and combines. nvcc compiles this as C++17.
#pragma once

#include <transom/export.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace transom::detail::gpu {

/// Nested loops around one word. Neighbouring threads take neighbouring steps of the innermost
/// loop, which is along the run, so their accesses coalesce.
struct StridedCopy {
  static constexpr unsigned most_loops = 9;

  struct Step {
    std::uint64_t bytes;  ///< Modulo 2^64.
    std::uint64_t indices;
  };

  struct Operand {
    std::uintptr_t origin;
    std::uintptr_t list;  ///< Of indices, or 0.
    std::uint64_t pitch;  ///< Bytes for each unit of an index.
    bool has_wide_indices;
    Step steps[most_loops];
  };

  /// How a word updates the destination. Only words of 4 or 8 bytes do more than replace it.
  struct Update {
    enum Rule : std::uint8_t { replace, sum, min, max, bit_and, bit_or, bit_xor };

    Rule rule;
    bool is_signed;
    bool is_floating;
  };

  Operand to;
  Operand from;
  std::uint64_t extents[most_loops];  ///< Innermost first.
  unsigned loops;
  std::uint64_t words;
  Update update;
};

struct alignas(16) WideWord {
  std::uint64_t low;
  std::uint64_t high;
};

template <class Memory>
__host__ __device__ std::uintptr_t address_at(const StridedCopy::Operand& side,
                                              const StridedCopy::Step& moved, Memory& memory) {
  const std::uintptr_t address = side.origin + moved.bytes;
  if (side.list == 0) return address;
  const std::uint64_t index =
      side.has_wide_indices ? memory.template at<std::uint64_t>(side.list + 8 * moved.indices)
                            : memory.template at<std::uint32_t>(side.list + 4 * moved.indices);
  return address + index * side.pitch;
}

/// Combines two words that hold a `Number` each.
template <class Number, class Word>
__host__ __device__ Word combine_as(StridedCopy::Update::Rule rule, Word held, Word by) {
  using Update = StridedCopy::Update;
  Number left;
  Number right;
  memcpy(&left, &held, sizeof left);
  memcpy(&right, &by, sizeof right);
  if (rule == Update::min) return right < left ? by : held;
  if (rule == Update::max) return right > left ? by : held;
  if constexpr (std::is_floating_point_v<Number>) {
    left += right;
    memcpy(&held, &left, sizeof held);
    return held;
  } else {
    if (rule == Update::sum) return held + by;  // which wraps around
    return rule == Update::bit_and ? held & by : rule == Update::bit_or ? held | by : held ^ by;
  }
}

template <class Word>
__host__ __device__ void update_word(StridedCopy::Update update, Word& held, Word by) {
  if constexpr (sizeof(Word) == sizeof(float) || sizeof(Word) == sizeof(double)) {
    using Floating = std::conditional_t<sizeof(Word) == sizeof(float), float, double>;
    if (update.rule != StridedCopy::Update::replace) {
      by = update.is_floating ? combine_as<Floating>(update.rule, held, by)
           : update.is_signed ? combine_as<std::make_signed_t<Word>>(update.rule, held, by)
                              : combine_as<Word>(update.rule, held, by);
    }
  }
  held = by;
}

template <class Word, class Count, class Memory>
__host__ __device__ void copy_word(const StridedCopy& copy, Count position, Memory& memory) {
  StridedCopy::Step to{};
  StridedCopy::Step from{};
  for (unsigned loop = 0; loop < copy.loops; ++loop) {
    Count step = position;
    if (loop + 1 < copy.loops) {
      position /= static_cast<Count>(copy.extents[loop]);
      step -= position * static_cast<Count>(copy.extents[loop]);
    }
    to.bytes += step * copy.to.steps[loop].bytes;
    to.indices += step * copy.to.steps[loop].indices;
    from.bytes += step * copy.from.steps[loop].bytes;
    from.indices += step * copy.from.steps[loop].indices;
  }
  const Word word = memory.template at<Word>(address_at(copy.from, from, memory));
  update_word(copy.update, memory.template at<Word>(address_at(copy.to, to, memory)), word);
}

/// Copies one thread's share of the words. `memory.at<T>(address)` is the T at that address.
template <class Word, class Memory>
__host__ __device__ void copy_share(const StridedCopy& copy, std::uint64_t thread,
                                    std::uint64_t threads, Memory& memory) {
  const bool is_small = copy.words <= UINT32_MAX;  // 64-bit division takes several times as long
  for (std::uint64_t position = thread; position < copy.words; position += threads) {
    is_small ? copy_word<Word>(copy, static_cast<std::uint32_t>(position), memory)
             : copy_word<Word>(copy, position, memory);
  }
}

inline constexpr std::size_t widest_word = sizeof(WideWord);

/// Returns the kernel, which takes a StridedCopy. `word_bytes` is a power of two to `widest_word`.
[[nodiscard]] TRANSOM_EXPORT const void* strided_copy_kernel(std::size_t word_bytes);

}  // namespace transom::detail::gpu
