/// \file
/// Distributed arrays and their parts with the types erased, as the compiled library takes them.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace transom {

class WindowArea;

namespace detail {

/// An axis that is cut into blocks, of which the first `longer` have one cell more than `length`.
struct BlockedAxis {
  [[nodiscard]] std::size_t start(std::size_t block) const noexcept {
    return block * length + std::min(block, longer);
  }
  [[nodiscard]] std::size_t extent(std::size_t block) const noexcept {
    return length + (block < longer ? 1 : 0);
  }
  [[nodiscard]] std::size_t block_of(std::size_t cell) const noexcept {
    return cell < start(longer) ? cell / (length + 1) : (cell - longer) / length;
  }

  std::size_t cells;
  std::size_t blocks;
  std::size_t length;
  std::size_t longer;
};

/// Which rank has which cells of an array. Each keeps its block in row-major order.
struct TRANSOM_EXPORT Distribution {
  /// The rank that has a cell, and the cell's index in its block.
  struct Place {
    int rank;
    std::size_t index;
  };

  /// Collective. Chooses the `ranks` that are 0. If the arguments are invalid or differ between
  /// ranks, all throw InvalidArgument.
  Distribution(const WindowArea& area, std::span<const std::size_t> extents, std::span<int> ranks);
  Distribution() = default;

  /// The cells of the array, and of its largest block.
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t largest_block() const noexcept;

  /// `position` must be in the array.
  [[nodiscard]] Place locate(std::span<const std::size_t> position) const noexcept {
    std::size_t rank = 0;
    std::size_t index = 0;
    for (std::size_t i = 0; i < position.size(); ++i) {
      const BlockedAxis& axis = axes[i];
      const std::size_t block = axis.block_of(position[i]);
      rank = rank * axis.blocks + block;
      index = index * axis.extent(block) + position[i] - axis.start(block);
    }
    return {static_cast<int>(rank), index};
  }

  /// Throws InvalidArgument, naming `operation`, for a box that is not within the array.
  [[noreturn]] void throw_beyond(const char* operation, const BufferBase* buffer,
                                 std::span<const std::size_t> start,
                                 std::span<const std::size_t> extent, std::size_t axis) const;

  std::size_t dimensions = 0;
  std::array<BlockedAxis, max_dimensions> axes{};
};

/// A box of a distributed array, or its cells at a list of row-major indices.
struct PartDescriptor {
  Distribution distribution;
  GlobalPtr own;  ///< This rank's block.
  IndexList indices;
  std::size_t dimensions;  ///< 1 for a list, whose length is then the extent.
  std::array<std::size_t, max_dimensions> start;
  std::array<std::size_t, max_dimensions> extents;

  [[nodiscard]] std::span<const std::size_t> shape() const noexcept {
    return {extents.data(), dimensions};
  }
  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t count = 1;
    for (const std::size_t extent : shape()) count *= extent;
    return count;
  }
};

}  // namespace detail
}  // namespace transom
