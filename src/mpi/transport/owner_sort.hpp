#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/byte_buffer.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

namespace transom::detail {

/// Sorts a stream of entries by the rank that owns each, in one pass and in bounded memory. Each of
/// up to 64 buckets is handed on when it is full. With more ranks than that, a bucket holds several
/// ranks' entries, and is sorted again by the next digit. One rank's entries stay in order.
template <class Index, class Value>
class OwnerSort {
 public:
  struct Entry {
    unsigned rank;
    Index index;
    Value value;
  };

  /// `scratch` is memory that it may keep for the next sort. If `is_whole`, no bucket fills up.
  OwnerSort(ByteBuffer& scratch, int ranks, int own_rank, std::size_t count, bool is_whole = false)
      : count_(count), own_rank_(static_cast<unsigned>(own_rank)) {
    const auto last = static_cast<unsigned>(ranks - 1);
    buckets_ = std::min(radix, std::bit_ceil(last + 1));
    levels_ = std::max<std::size_t>(divide_up(std::bit_width(last), digit_bits), 1);
    capacity_ = is_whole ? count : std::min<std::size_t>(count, std::max(16384 / buckets_, 512U));
    // An odd number of cache lines, so that the buckets' ends fall into different sets.
    pitch_ = (divide_up(capacity_, 16) | 1U) * 16;
    level_bytes_ = buckets_ * pitch_ * (sizeof(Value) + sizeof(Index) + (levels_ > 1 ? 4 : 0));
    scratch.truncate(0);
    memory_ = address_of(scratch.extend(levels_ * level_bytes_));
  }

  /// Sorts `entry(i)` for each i, and calls `visit(rank, indices, values)` with each part. It
  /// begins with this rank's bucket, so that ranks do not all turn to the same one at once.
  template <class MakeEntry, class Visit>
  void run(MakeEntry entry, Visit visit) const {
    levels_ == 1 ? distribute<false>(0, count_, entry, visit)
                 : distribute<true>(0, count_, entry, visit);
  }

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr unsigned radix = 1U << digit_bits;

  struct Arrays {
    Value* values;
    Index* indices;
    unsigned* ranks;

    Entry operator()(std::size_t i) const noexcept { return {ranks[i], indices[i], values[i]}; }
  };

  template <bool HasLevels, class MakeEntry, class Visit>
  [[gnu::noinline]] void distribute(std::size_t level, std::size_t count, const MakeEntry entry,
                                    Visit& visit) const {
    const std::size_t slots = buckets_ * pitch_;
    const std::uintptr_t first = memory_ + level * level_bytes_;
    const Arrays all{to_pointer<Value>(first), to_pointer<Index>(first + slots * sizeof(Value)),
                     to_pointer<unsigned>(first + slots * (sizeof(Value) + sizeof(Index)))};
    std::array<std::size_t, radix> next;
    std::array<std::size_t, radix> limits;
    for (unsigned bucket = 0; bucket < buckets_; ++bucket) {
      limits[bucket] = (next[bucket] = bucket * pitch_) + capacity_;
    }
    const auto hand_on = [&](unsigned bucket) {
      const std::size_t start = bucket * pitch_;
      const std::size_t size = std::exchange(next[bucket], start) - start;
      if (size == 0) return;
      const Arrays part{all.values + start, all.indices + start, all.ranks + start};
      if constexpr (HasLevels) {
        if (level + 1 < levels_) return distribute<true>(level + 1, size, part, visit);
      }
      visit(static_cast<int>(HasLevels ? part.ranks[0] : bucket),
            std::span<const Index>(part.indices, size), std::span<const Value>(part.values, size));
    };
    for (std::size_t i = 0; i < count; ++i) {
      const Entry one = entry(i);
      const unsigned bucket = HasLevels ? (one.rank >> (level * digit_bits)) % radix : one.rank;
      const std::size_t slot = next[bucket]++;
      all.indices[slot] = one.index;
      all.values[slot] = one.value;
      if constexpr (HasLevels) all.ranks[slot] = one.rank;
      if (slot + 1 == limits[bucket]) [[unlikely]] {
        hand_on(bucket);
      }
    }
    for (unsigned i = 0; i < buckets_; ++i) hand_on((own_rank_ + i) % buckets_);
  }

  std::size_t count_;
  unsigned own_rank_;
  unsigned buckets_;
  std::size_t levels_;
  std::size_t capacity_;
  std::size_t pitch_;
  std::size_t level_bytes_;
  std::uintptr_t memory_;
};

template <class Index>
[[nodiscard]] IndexList as_index_list(std::span<Index> indices) noexcept {
  return {std::as_bytes(indices).data(), sizeof(Index)};
}

}  // namespace transom::detail
