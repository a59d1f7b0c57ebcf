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
    levels_ = std::max<std::size_t>(divide_up(bits_in(last), digit_bits), 1);
    capacity_ = is_whole ? count : std::min<std::size_t>(count, std::max(16384 / buckets_, 512U));
    // An odd number of cache lines, so that the buckets' ends fall into different sets.
    pitch_ = (divide_up(capacity_, 16) | 1U) * 16;
    level_bytes_ = buckets_ * pitch_ * (sizeof(Value) + sizeof(Index) + (levels_ > 1 ? 4 : 0));
    scratch.truncate(0);
    memory_ = address_of(scratch.extend(levels_ * level_bytes_));
  }

  /// Sorts `entry(i)` for each i, and calls `visit(rank, indices, values)` with each part.
  template <class MakeEntry, class Visit>
  void run(MakeEntry entry, Visit visit) const {
    if (levels_ > 1) return distribute<SizesInMemory, true>(0, count_, entry, visit);
    if (buckets_ > SizesInRegister::most_buckets || capacity_ > UINT16_MAX)
      return distribute<SizesInMemory, false>(0, count_, entry, visit);
    distribute<SizesInRegister, false>(0, count_, entry, visit);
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

  /// How many entries each bucket holds.
  struct SizesInMemory {
    std::size_t operator[](unsigned bucket) const noexcept { return sizes[bucket]; }
    std::size_t increment(unsigned bucket) noexcept { return sizes[bucket]++; }
    std::size_t take(unsigned bucket) noexcept { return std::exchange(sizes[bucket], 0); }

    std::array<std::size_t, radix> sizes{};
  };

  /// With few buckets each entry would wait for the size that the one before has just stored.
  struct SizesInRegister {
    static constexpr unsigned most_buckets = 4;

    std::size_t operator[](unsigned bucket) const noexcept {
      return sizes >> 16 * bucket & UINT16_MAX;
    }
    std::size_t increment(unsigned bucket) noexcept {
      return std::exchange(sizes, sizes + (std::uint64_t{1} << 16 * bucket)) >> 16 * bucket &
             UINT16_MAX;
    }
    std::size_t take(unsigned bucket) noexcept {
      const std::uint64_t size = (*this)[bucket];
      sizes -= size << 16 * bucket;
      return size;
    }

    std::uint64_t sizes = 0;
  };

  template <class Sizes, bool HasLevels, class MakeEntry, class Visit>
  [[gnu::noinline]] void distribute(std::size_t level, std::size_t count, const MakeEntry entry,
                                    Visit& visit) const {
    const Arrays all = arrays(level, 0);
    const std::size_t pitch = pitch_;
    const std::size_t capacity = capacity_;
    Sizes sizes;
    for (std::size_t i = 0; i < count; ++i) {
      const Entry one = entry(i);
      const unsigned bucket = HasLevels ? (one.rank >> (level * digit_bits)) % radix : one.rank;
      const std::size_t before = sizes.increment(bucket);
      const std::size_t slot = bucket * pitch + before;
      all.indices[slot] = one.index;
      all.values[slot] = one.value;
      if constexpr (HasLevels) all.ranks[slot] = one.rank;
      if (before + 1 == capacity) [[unlikely]] {
        sizes = hand_on_from(level, sizes, capacity / 2 + 1, visit);
      }
    }
    hand_on_from(level, sizes, 1, visit);
  }

  /// Hands on the buckets that have at least `least` entries. It begins with this rank's, so that
  /// ranks do not all turn to the same one at once.
  template <class Sizes, class Visit>
  [[gnu::noinline]] Sizes hand_on_from(std::size_t level, Sizes sizes, std::size_t least,
                                       Visit& visit) const {
    for (unsigned i = 0; i < buckets_; ++i) {
      const unsigned bucket = (own_rank_ + i) % buckets_;
      if (sizes[bucket] >= least) hand_on(level, bucket, sizes.take(bucket), visit);
    }
    return sizes;
  }

  template <class Visit>
  [[gnu::noinline]] void hand_on(std::size_t level, unsigned bucket, std::size_t size,
                                 Visit& visit) const {
    const Arrays part = arrays(level, bucket);
    if (level + 1 < levels_) return distribute<SizesInMemory, true>(level + 1, size, part, visit);
    visit(static_cast<int>(levels_ > 1 ? part.ranks[0] : bucket),
          std::span<const Index>(part.indices, size), std::span<const Value>(part.values, size));
  }

  [[nodiscard]] Arrays arrays(std::size_t level, unsigned bucket) const noexcept {
    const std::size_t slots = buckets_ * pitch_;
    const std::uintptr_t values = memory_ + level * level_bytes_;
    const std::uintptr_t indices = values + slots * sizeof(Value);
    const std::uintptr_t ranks = indices + slots * sizeof(Index);
    const std::size_t first = bucket * pitch_;
    return {to_pointer<Value>(values) + first, to_pointer<Index>(indices) + first,
            to_pointer<unsigned>(ranks + first * sizeof(unsigned))};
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
