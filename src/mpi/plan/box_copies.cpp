#include "mpi/plan/box_copies.hpp"

#include "core/copy/copy.hpp"
#include "core/copy/kernels/kernels.hpp"
#include "core/util/text.hpp"

#include <cstring>

namespace transom::detail::plan {
namespace {

bool has_dense_rows(const Boxes& boxes, std::size_t bytes) {
  return boxes[destination].strides.back() == as_given(bytes) &&
         boxes[source].strides.back() == as_given(bytes);
}

/// One line of short runs, in each of two boxes.
struct LinePair {
  std::array<std::uintptr_t, 2> to;
  std::array<std::uintptr_t, 2> from;
  std::ptrdiff_t to_step;
  std::ptrdiff_t from_step;
};

// Stores that alternate between cache lines take twice as long, so both of these write in the
// order of addresses.

/// For ghosts: one run of each box in turn.
template <std::size_t Run>
[[gnu::always_inline]] inline void copy_interleaved(const LinePair& lines, std::size_t count) {
#pragma GCC unroll 4
  for (std::size_t k = 0; k < count; ++k) {
    for (const std::size_t box : {0U, 1U}) {
      std::memcpy(to_pointer(advance(lines.to[box], k, lines.to_step)),
                  to_pointer(advance(lines.from[box], k, lines.from_step)), Run);
    }
  }
}

/// For messages: a stretch of one box, and then of the other, which is in cache.
template <std::size_t Run>
[[gnu::always_inline]] inline void copy_by_stretches(const LinePair& lines, std::size_t count) {
  constexpr std::size_t stretch = 128;
  for (std::size_t first = 0; first < count; first += stretch) {
    const std::size_t end = std::min(first + stretch, count);
    for (const std::size_t box : {0U, 1U}) {
      std::uintptr_t read = advance(lines.from[box], first, lines.from_step);
      const std::uintptr_t last = lines.to[box] + end * Run;
#pragma GCC unroll 4
      for (std::uintptr_t write = lines.to[box] + first * Run; write != last; write += Run) {
        std::memcpy(to_pointer(write), to_pointer(read), Run);
        read = advance(read, 1, lines.from_step);
      }
    }
  }
}

/// Ghosts share cache lines with the cells that were packed, of which the last are still in cache.
enum Order : bool { forwards, backwards };

/// If this were inlined, its loops would run out of registers.
template <auto copy_lines, Order order>
[[gnu::noinline]] void copy_line_pairs(const Boxes& lower, const Boxes& higher,
                                       const Cell& extents) {
  // As copies, these are known not to change with the stores.
  const Boxes low = lower;
  const Boxes high = higher;
  const Cell extent = extents;
  for (std::size_t i = 0; i < extent[0]; ++i) {
    for (std::size_t done = 0; done < extent[1]; ++done) {
      const std::size_t j = order == backwards ? extent[1] - 1 - done : done;
      const auto row = [&](const StridedPtr& box) {
        return advance(advance(box.address, i, box.strides[0]), j, box.strides[1]);
      };
      const LinePair lines{{row(low[destination]), row(high[destination])},
                           {row(low[source]), row(high[source])},
                           low[destination].strides[2],
                           low[source].strides[2]};
      copy_lines(lines, extent[2]);
    }
  }
}

template <std::size_t Run>
void copy_row_pairs(const Boxes& one, const Boxes& other, const Cell& extent) {
  const bool is_ascending = one[destination].address < other[destination].address;
  const Boxes& low = is_ascending ? one : other;
  const Boxes& high = is_ascending ? other : one;
  low[destination].strides[2] == Run
      ? copy_line_pairs<copy_by_stretches<Run>, forwards>(low, high, extent)
      : copy_line_pairs<copy_interleaved<Run>, backwards>(low, high, extent);
}

}  // namespace

/// Rows of adjacent cells need no plan, which would cost a small halo as much as the copy.
void copy_box(const Boxes& boxes, const Cell& extent, std::size_t bytes) {
  if (!has_dense_rows(boxes, bytes)) return copy_apart(plan_box(boxes, extent, bytes));
  const auto& [to, from] = boxes;
  Strided2D plane{{extent[1], to.strides[1], from.strides[1]},
                  {extent[2], to.strides[2], from.strides[2]},
                  extent[3] * bytes};
  if (plane.inner.to == as_given(plane.run) && plane.inner.from == plane.inner.to) {
    plane.run *= std::exchange(plane.inner.count, 1);
  }
  for (std::size_t i = 0; i < extent[0]; ++i) {
    kernels().strided(to_pointer(advance(to.address, i, to.strides[0])),
                      to_pointer(advance(from.address, i, from.strides[0])), plane);
  }
}

void copy_box_pair(const Boxes& one, const Boxes& other, const Cell& extent, std::size_t bytes) {
  if (extent.back() == 1 || has_dense_rows(one, bytes)) {
    switch (extent.back() * bytes) {
      case 4: return copy_row_pairs<4>(one, other, extent);
      case 8: return copy_row_pairs<8>(one, other, extent);
      case 16: return copy_row_pairs<16>(one, other, extent);
      case 24: return copy_row_pairs<24>(one, other, extent);
      case 32: return copy_row_pairs<32>(one, other, extent);
      default: break;
    }
  }
  copy_box(one, extent, bytes);
  copy_box(other, extent, bytes);
}

}  // namespace transom::detail::plan
