/// \file
/// The arguments of the kernel that copies, gathers, scatters and accumulates.
#pragma once

#include <cstddef>
#include <cstdint>

namespace transom::detail::gpu {

struct alignas(16) WideWord {
  std::uint64_t low;
  std::uint64_t high;
};

inline constexpr std::size_t widest_word = sizeof(WideWord);

/// How a word updates its destination. Only words of 4 or 8 bytes do more than replace it.
struct Update {
  enum Rule : std::uint8_t { replace, sum, min, max, bit_and, bit_or, bit_xor };

  Rule rule;
  bool is_signed;
  bool is_floating;
};

/// Nested loops around one word. Neighbouring threads take neighbouring steps of the innermost
/// loop, which is along the run, so their accesses coalesce. Updates are atomic.
struct StridedCopy {
  static constexpr unsigned most_loops = 9;

  struct Step {
    std::uint64_t bytes;  ///< Modulo 2^64.
    std::uint64_t indices;
  };

  struct Operand {
    std::uintptr_t origin;  ///< If it is 0, the source is `value`.
    std::uintptr_t list;    ///< Of indices, or 0.
    std::uint64_t pitch;    ///< Bytes for each unit of an index.
    std::uint64_t bound;    ///< Which every index must be below.
    bool has_wide_indices;
    bool has_signed_indices;
  };

  struct Loop {
    std::uint64_t extent;
    Step to;
    Step from;
  };

  Operand to;
  Operand from;
  std::uint64_t words;
  unsigned depth;
  Update update;
  Loop loops[most_loops];  ///< Innermost first.
  std::uintptr_t report;
  WideWord value[4];
};

template <class Word>
struct StridedCopyOf : StridedCopy {};

/// The same for the common case of at most two loops, no indices and no update. A launch takes
/// longer with each byte of its arguments.
template <class Word>
struct PlaneCopyOf {
  struct Operand {
    std::uintptr_t origin;
    std::uint64_t row_bytes;
    std::uint64_t column_bytes;
  };

  Operand to;
  Operand from;
  std::uint32_t columns;
  std::uint32_t words;  ///< Each has a thread.
};

}  // namespace transom::detail::gpu
