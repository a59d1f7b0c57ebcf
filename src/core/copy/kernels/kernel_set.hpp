/// \file
/// The kernels that copy, written once for vectors of `Width` bytes. vector.hpp explains the
/// linkage.
#pragma once

#include "core/copy/kernels/combine_set.hpp"
#include "core/copy/kernels/kernels.hpp"
#include "core/copy/kernels/vector.hpp"
#include "core/util/arithmetic.hpp"

#include <type_traits>

namespace transom::detail {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

/// Copies of this size or more use non-temporal stores, as they would only flush the caches.
inline constexpr std::size_t streaming_bytes = 32 * mib;

/// A strided copy moves runs of up to this size inline.
inline constexpr std::size_t short_run_bytes = 512;

/// Copies `Chunk` bytes or more; the last chunk may overlap the one before.
template <std::size_t Chunk>
[[gnu::always_inline]] inline void copy_chunks(std::byte* to, const std::byte* from,
                                               std::size_t bytes) {
  using V = Vector<Chunk, unsigned char>;
  for (std::size_t i = 0; i + Chunk < bytes; i += Chunk) store(to + i, load<V>(from + i));
  store(to + bytes - Chunk, load<V>(from + bytes - Chunk));
}

inline constexpr std::size_t block_bytes = 4 * cache_line;

enum class Sweep : std::uint8_t { up, down, up_streaming };

template <std::size_t Width, Sweep How>
[[gnu::always_inline]] inline void copy_block(std::byte* to, const std::byte* from) {
  using V = Vector<Width>;
  constexpr std::size_t count = block_bytes / Width;
  const auto offset = [](std::size_t i) {
    return (How == Sweep::down ? count - 1 - i : i) * Width;
  };
  constexpr std::ptrdiff_t ahead = 1024;  // a misaligned load that misses costs twice
  V held[count];
#pragma GCC unroll 16
  for (std::size_t i = 0; i < count; ++i) {
    if (offset(i) % cache_line == 0)
      prefetch(from + offset(i), How == Sweep::down ? -ahead : ahead);
    held[i] = load<V>(from + offset(i));
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i < count; ++i) {
    if constexpr (How == Sweep::up_streaming) {
      stream(to + offset(i), held[i]);
    } else {
      store(to + offset(i), held[i]);
    }
    asm volatile("" ::: "memory");  // in any other order, the stores are up to a quarter slower
  }
}

/// Copies two blocks or more: whole cache lines of the destination, and then the partial ends.
template <std::size_t Width, Sweep How>
void copy_lines(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t head = (0 - reinterpret_cast<std::uintptr_t>(to)) % cache_line;
  const std::size_t blocks = (bytes - head) / block_bytes;
  for (std::size_t i = 0; i < blocks; ++i) {
    const std::size_t offset = head + (How == Sweep::down ? blocks - 1 - i : i) * block_bytes;
    copy_block<Width, How>(to + offset, from + offset);
  }
  if constexpr (How == Sweep::up_streaming) end_streaming();
  copy_chunks<Width>(to, from, cache_line);
  copy_chunks<Width>(to + bytes - block_bytes, from + bytes - block_bytes, block_bytes);
}

/// Uses the C library's `memcpy`, which is tuned for the processor, wherever it is fast. On x86
/// that is `rep movsb`, which some processors run 20 times slower if the sides' alignments differ.
template <std::size_t Width>
void contiguous(std::byte* to, const std::byte* from, std::size_t bytes) {
  if constexpr (Width >= 32) {
    constexpr std::size_t page = 4 * kib;
    const std::uintptr_t skew =
        (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % page;
    if (bytes >= streaming_bytes) return copy_lines<Width, Sweep::up_streaming>(to, from, bytes);
    if (bytes >= 2 * kib && skew % cache_line != 0) {
      // A load waits for a recent store to the same offset in a page, so sweep away from those.
      return skew < page / 2 ? copy_lines<Width, Sweep::down>(to, from, bytes)
                             : copy_lines<Width, Sweep::up>(to, from, bytes);
    }
  }
  std::memcpy(to, from, bytes);
}

template <std::size_t Width>
void stream_lines(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t to_line = (0 - reinterpret_cast<std::uintptr_t>(to)) % cache_line;
  const std::size_t head = to_line < bytes ? to_line : bytes;
  const std::size_t tail = head + (bytes - head) / cache_line * cache_line;
#pragma GCC unroll 4
  for (std::size_t i = head; i < tail; i += Width) stream(to + i, load<Vector<Width>>(from + i));
  std::memcpy(to, from, head);
  std::memcpy(to + tail, from + tail, bytes - tail);
}

/// Calls `loop` with the fastest function `(to, from)` that copies `run` bytes.
template <std::size_t Width, class Loop>
[[gnu::always_inline]] inline void with_run(std::size_t run, Loop loop) {
  const auto exactly = [&]<std::size_t Bytes>(std::index_sequence<Bytes>) {
    loop([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Bytes); });
  };
  const auto in_chunks = [&]<std::size_t Chunk>(std::index_sequence<Chunk>) {
    loop([run](std::byte* to, const std::byte* from) { copy_chunks<Chunk>(to, from, run); });
  };
  if (run == 1) return exactly(std::index_sequence<1>{});
  if (run == 2) return exactly(std::index_sequence<2>{});
  if (run == 4) return exactly(std::index_sequence<4>{});
  if (run == 8) return exactly(std::index_sequence<8>{});
  if (run == 16) return exactly(std::index_sequence<16>{});
  if (run < 8) return in_chunks(std::index_sequence<2>{});
  if (run < Width) return in_chunks(std::index_sequence<8>{});
  if (run <= short_run_bytes) return in_chunks(std::index_sequence<Width>{});
  loop([run](std::byte* to, const std::byte* from) { contiguous<Width>(to, from, run); });
}

/// Copies lone elements, four at a time. Each misses the cache, so the fewer instructions it takes,
/// the more misses the processor overlaps. A constant stride lets it join a packed side's accesses.
template <class T, class ToStride, class FromStride>
[[gnu::noinline]] void copy_elements(std::byte* to, const std::byte* from, const Strided2D& plane,
                                     ToStride to_stride, FromStride from_stride) {
  const Stride outer = plane.outer;
  const std::size_t count = plane.inner.count;
  for (std::size_t i = 0; i < outer.count; ++i) {
    std::byte* next_to = at(to, i, outer.to);
    const std::byte* next_from = at(from, i, outer.from);
    const auto copy_group = [&](auto group) {
      constexpr std::size_t size = decltype(group)::value;
      T held[size];
#pragma GCC unroll 4
      for (std::size_t k = 0; k < size; ++k) held[k] = load<T>(at(next_from, k, from_stride));
#pragma GCC unroll 4
      for (std::size_t k = 0; k < size; ++k) store(at(next_to, k, to_stride), held[k]);
      next_to = at(next_to, size, to_stride);
      next_from = at(next_from, size, from_stride);
    };
    for (std::size_t left = count / 4; left != 0; --left) copy_group(Constant<std::size_t{4}>());
    for (std::size_t left = count % 4; left != 0; --left) copy_group(Constant<std::size_t{1}>());
  }
}

template <class T>
void copy_elements(std::byte* to, const std::byte* from, const Strided2D& plane) {
  constexpr Constant<std::ptrdiff_t{sizeof(T)}> packed;
  const Stride inner = plane.inner;
  if (inner.to == packed) return copy_elements<T>(to, from, plane, packed, inner.from);
  if (inner.from == packed) return copy_elements<T>(to, from, plane, inner.to, packed);
  copy_elements<T>(to, from, plane, inner.to, inner.from);
}

template <std::size_t Width>
void copy_runs(std::byte* to, const std::byte* from, const Strided2D& plane) {
  const Stride outer = plane.outer;
  const Stride inner = plane.inner;
  with_run<Width>(plane.run, [=](auto copy_run) {
    for (std::size_t i = 0; i < outer.count; ++i) {
      std::byte* const row_to = at(to, i, outer.to);
      const std::byte* const row_from = at(from, i, outer.from);
#pragma GCC unroll 4
      for (std::size_t j = 0; j < inner.count; ++j) {
        copy_run(at(row_to, j, inner.to), at(row_from, j, inner.from));
      }
    }
  });
}

template <std::size_t Width>
void strided(std::byte* to, const std::byte* from, const Strided2D& plane) {
  if (plane.run == 4) return copy_elements<std::uint32_t>(to, from, plane);
  if (plane.run == 8) return copy_elements<std::uint64_t>(to, from, plane);
  copy_runs<Width>(to, from, plane);
}

/// Transposes a square held in `sizeof...(Lane)` vectors, by swapping ever smaller corners.
template <std::size_t Corner, class V, std::size_t... Lane>
[[gnu::always_inline]] inline void transpose_square(V* rows, std::index_sequence<Lane...> lanes) {
  constexpr std::size_t edge = sizeof...(Lane);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < edge; ++i) {
    if ((i & Corner) != 0) continue;
    const V upper = rows[i];
    const V lower = rows[i + Corner];
    rows[i] = shuffle<((Lane & Corner) != 0 ? edge + Lane - Corner : Lane)...>(upper, lower);
    rows[i + Corner] =
        shuffle<((Lane & Corner) != 0 ? edge + Lane : Lane + Corner)...>(upper, lower);
  }
  if constexpr (Corner > 1) transpose_square<Corner / 2>(rows, lanes);
}

/// Transposes a block of `Lane`s in registers, and any leftover rows and columns by `copy_runs`.
template <std::size_t Width, class Lane>
void transpose_block(std::byte* to, const std::byte* from, const Strided2D& block) {
  using V = Vector<Width, Lane>;
  constexpr std::size_t edge = Width / sizeof(Lane);
  const Stride outer = block.outer;
  const Stride inner = block.inner;
  const std::size_t rows = outer.count / edge * edge;
  const std::size_t columns = inner.count / edge * edge;
  for (std::size_t i = 0; i < rows; i += edge) {
    for (std::size_t j = 0; j < columns; j += edge) {
      V square[edge];
#pragma GCC unroll 16
      for (std::size_t k = 0; k < edge; ++k) {
        square[k] = load<V>(at(from, j + k, inner.from) + i * sizeof(Lane));
      }
      transpose_square<edge / 2>(square, std::make_index_sequence<edge>{});
#pragma GCC unroll 16
      for (std::size_t k = 0; k < edge; ++k) {
        store(at(to, i + k, outer.to) + j * sizeof(Lane), square[k]);
      }
    }
  }
  if (columns < inner.count) {
    copy_runs<Width>(at(to, columns, inner.to), at(from, columns, inner.from),
                     {outer, {inner.count - columns, inner.to, inner.from}, block.run});
  }
  if (rows < outer.count) {
    copy_runs<Width>(
        at(to, rows, outer.to), at(from, rows, outer.from),
        {{outer.count - rows, outer.to, outer.from}, {columns, inner.to, inner.from}, block.run});
  }
}

template <std::size_t Width>
void transpose(std::byte* to, const std::byte* from, const Strided2D& plane) {
  const auto run = static_cast<std::ptrdiff_t>(plane.run);
  const bool dense = plane.inner.to == run && plane.outer.from == run;
  const auto kernel = dense && run == 8   ? transpose_block<Width, std::uint64_t>
                      : dense && run == 4 ? transpose_block<Width, std::uint32_t>
                                          : copy_runs<Width>;
  // The source's lines may all fall into one set of the cache, so a block has few of them, provided
  // that those fill whole lines of the destination. The processor's prefetcher follows only so many
  // columns, so with more, a block reads far enough along each for it to start again.
  const std::size_t columns = run >= 16 ? 8 : 32;
  const bool is_tall = run >= 16 && run < 128 && plane.inner.count > 16;
  const std::size_t rows = is_tall ? 4 * kib / plane.run : 32;
  const auto piece = [](const Stride& axis, std::size_t first, std::size_t most) {
    const std::size_t left = axis.count - first;
    return Stride{left < most ? left : most, axis.to, axis.from};
  };
  for (std::size_t i = 0; i < plane.outer.count; i += rows) {
    for (std::size_t j = 0; j < plane.inner.count; j += columns) {
      kernel(at(at(to, i, plane.outer.to), j, plane.inner.to),
             at(at(from, i, plane.outer.from), j, plane.inner.from),
             {piece(plane.outer, i, rows), piece(plane.inner, j, columns), plane.run});
    }
  }
}

/// Uses scalar loads, because gather instructions are no faster, and on many processors far slower.
template <std::size_t Width, bool Gather>
void indexed(std::byte* to, const std::byte* from, const std::byte* indices,
             const IndexedRuns& given) {
  const IndexedRuns how = given;
  const auto by = [=]<class Index>(Index) {
    const auto copy_all = [=](auto copy_run, auto pitch, auto stride) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < how.count; ++i) {
        const auto index = load<Index>(indices + i * sizeof(Index));
        if constexpr (Gather) {
          copy_run(at(to, i, stride), at_index(from, index, pitch));
        } else {
          copy_run(at_index(to, index, pitch), at(from, i, stride));
        }
      }
    };
    constexpr Constant<std::ptrdiff_t{8}> word;
    if (how.run == 8 && how.pitch == word && how.stride == word)
      return copy_all([](std::byte* one, const std::byte* other) { std::memcpy(one, other, 8); },
                      word, word);
    with_run<Width>(how.run, [=](auto copy_run) { copy_all(copy_run, how.pitch, how.stride); });
  };
  how.index_width == sizeof(std::uint32_t) ? by(std::uint32_t{}) : by(std::uint64_t{});
}

template <class Index>
Index largest(const std::byte* indices, std::size_t count) {
  Index most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto index = load<Index>(indices + i * sizeof(Index));
    most = index > most ? index : most;
  }
  return most;
}

inline std::uint64_t largest_index(const std::byte* indices, std::size_t width, std::size_t count) {
  return width == sizeof(std::uint32_t) ? largest<std::uint32_t>(indices, count)
                                        : largest<std::uint64_t>(indices, count);
}

template <std::size_t Width>
constexpr Kernels kernel_set(const char* name) {
  return {.name = name,
          .contiguous = contiguous<Width>,
          .streaming = stream_lines<Width>,
          .end_streaming = [] { end_streaming(); },
          .strided = strided<Width>,
          .transpose = transpose<Width>,
          .gather = indexed<Width, true>,
          .scatter = indexed<Width, false>,
          .largest_index = largest_index,
          .combine = combine_strided<Width>,
          .combine_indexed = combine_indexed};
}

}  // namespace
}  // namespace transom::detail
