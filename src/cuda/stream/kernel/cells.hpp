/// \file
/// The arguments of the two kernels that move a plan's cells, of all fields and for all neighbours.
///
/// A box of messages holds one neighbour's message after another, and a message holds one field
/// after another. So neighbouring threads write neighbouring words, as a link between GPUs needs.
#pragma once

#include "cuda/stream/kernel/signals.hpp"
#include "cuda/stream/kernel/strided_copy.hpp"

#include <cstdint>

namespace transom::detail::gpu {

inline constexpr unsigned cell_axes = 4;

/// In device memory: cells that are shared with one neighbour. Axes are in memory order.
struct CellBox {
  std::uint64_t position;  ///< The number of cells in the boxes before it.
  std::uint64_t start[cell_axes];
  std::uint64_t extent[cell_axes];
  std::uintptr_t places;  ///< If not 0, a list of 4-byte places along the last axis.

  std::uint64_t peer;
  std::uint64_t message_start;  ///< The number of cells in this rank's messages before the peer's.
  std::uint64_t message_cells;
  std::uint64_t in_message;  ///< The position of its first cell there.
};

/// In device memory: where the message to one neighbour goes.
struct MessageRoute {
  std::uintptr_t box;
  std::uint64_t to_odd_box;  ///< The bytes from the box of even rounds to that of odd ones.
  std::uint64_t start[2];    ///< In cells, by the role of those that are sent.
};

/// A reduction combines all arrivals for one cell in one thread, in the order of their positions.
/// So each position has a link: the next position with the same cell, or else 0.
inline constexpr std::uint64_t is_later_arrival = std::uint64_t{1} << 63U;

struct FieldCells {
  std::uintptr_t address;
  std::uint64_t strides[cell_axes];
  std::uint64_t level_stride;
  std::uint64_t run_words;
  std::uint64_t cell_words;
  std::uint64_t offset;  ///< The bytes that a cell of the earlier fields takes.

  std::uintptr_t boxes;
  std::uintptr_t links;  ///< 0 unless some cell arrives twice in a reduction.
  std::uint64_t cells;
  std::uint32_t box_count;
  std::uint32_t word_bytes;
  Update update;
  bool is_packed;         ///< Whether `address` holds just those cells, by position.
  std::uint32_t padding;  ///< Spelled out, so that tables can be compared as bytes.
};

struct CellMove {
  static constexpr unsigned inline_fields = 8;

  FieldCells fields[inline_fields];
  std::uintptr_t table;  ///< Holds the fields instead, if there are more.
  std::uint32_t blocks_per_field;
  std::uint64_t row_bytes;  ///< Of a cell of all fields.
  Neighbours neighbours;
};

/// Begins a round: gathers the cells into the neighbours' boxes. Its last block signals them.
struct PackCells : CellMove {
  std::uintptr_t routes;
  std::uint32_t role;
};

/// Ends a round: scatters or combines the cells of this rank's box.
struct UnpackCells : CellMove {
  std::uintptr_t box;
  std::uint64_t to_odd_box;
};

}  // namespace transom::detail::gpu
