#pragma once

#include "cuda/stream/kernel/strided_copy.hpp"
#include "cuda/stream/kernel/update.cuh"

#include <transom/dma/detail/device_spin.hpp>

namespace transom::detail::gpu {

/// A list may be in device memory, or change between a graph's replays, so the kernel checks it.
__device__ inline std::uintptr_t address_at(const StridedCopy::Operand& side,
                                            const StridedCopy::Step& moved, std::uintptr_t report) {
  const std::uintptr_t address = side.origin + moved.bytes;
  if (side.list == 0) return address;
  const std::uint64_t index =
      side.has_wide_indices ? at<std::uint64_t>(side.list + 8 * moved.indices)
      : side.has_signed_indices
          ? static_cast<std::uint64_t>(at<std::int32_t>(side.list + 4 * moved.indices))
          : at<std::uint32_t>(side.list + 4 * moved.indices);
  if (index >= side.bound) give_up(report, KernelReport::bad_index, index, side.bound);
  return address + index * side.pitch;
}

template <class Word, class Position>
__device__ void copy_word(const StridedCopy& copy, Position position) {
  StridedCopy::Step to{};
  StridedCopy::Step from{};
  for (unsigned depth = 0; depth < copy.depth; ++depth) {
    const StridedCopy::Loop& loop = copy.loops[depth];
    Position step = position;
    if (depth + 1 < copy.depth) {
      position /= static_cast<Position>(loop.extent);
      step -= position * static_cast<Position>(loop.extent);
    }
    to.bytes += step * loop.to.bytes;
    to.indices += step * loop.to.indices;
    from.bytes += step * loop.from.bytes;
    from.indices += step * loop.from.indices;
  }
  Word word;
  if (copy.from.origin == 0) {
    memcpy(&word, reinterpret_cast<const char*>(copy.value) + from.bytes, sizeof word);
  } else {
    word = at<Word>(address_at(copy.from, from, copy.report));
  }
  Word& held = at<Word>(address_at(copy.to, to, copy.report));
  if constexpr (holds_a_number<Word>) {
    if (copy.update.rule != Update::replace) return combine_atomically(copy.update, held, word);
  }
  held = word;
}

template <class Word>
__device__ void run(const StridedCopyOf<Word>& copy) {
  const bool is_small = copy.words <= UINT32_MAX;  // 64-bit division takes several times as long
  for (std::uint64_t position = std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       position < copy.words; position += std::uint64_t{gridDim.x} * blockDim.x) {
    is_small ? copy_word<Word>(copy, static_cast<std::uint32_t>(position))
             : copy_word<Word>(copy, position);
  }
}

template <class Word>
__device__ void run(const PlaneCopyOf<Word>& copy) {
  const std::uint32_t position = blockIdx.x * blockDim.x + threadIdx.x;
  if (position >= copy.words) return;
  const std::uint32_t row = position / copy.columns;
  const std::uint32_t column = position - row * copy.columns;
  at<Word>(copy.to.origin + row * copy.to.row_bytes + column * copy.to.column_bytes) =
      at<Word>(copy.from.origin + row * copy.from.row_bytes + column * copy.from.column_bytes);
}

}  // namespace transom::detail::gpu
