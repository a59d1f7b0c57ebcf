/// \file
/// Distributed arrays and their parts with the types erased, as the compiled library takes them.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace transom {

class WindowArea;

namespace detail {

/// An axis that is cut into blocks, of which the first few have one cell more than the rest.
class BlockedAxis {
 public:
  struct Place {
    std::size_t block;
    std::size_t index;  ///< In that block.
  };

  BlockedAxis() = default;
  BlockedAxis(std::size_t cells, std::size_t blocks) noexcept
      : blocks_(blocks),
        kinds_{Kind(cells / blocks + 1, 0), Kind(cells / blocks, cells % blocks)},
        first_shorter_(kinds_[0].length * kinds_[1].extra) {}

  [[nodiscard]] std::size_t blocks() const noexcept { return blocks_; }
  [[nodiscard]] std::size_t cells() const noexcept {
    return blocks_ * kinds_[1].length + kinds_[1].extra;
  }

  [[nodiscard]] std::size_t start(std::size_t block) const noexcept {
    return block * kinds_[1].length + std::min(block, kinds_[1].extra);
  }
  [[nodiscard]] std::size_t extent(std::size_t block) const noexcept {
    return kinds_[1].length + (block < kinds_[1].extra ? 1 : 0);
  }

  /// A division would cost as much as all else that is done for a cell. Multiplying by the
  /// reciprocal of a block's length gives the block, or seldom the one before it.
  [[nodiscard]] Place locate(std::size_t cell) const noexcept {
    __extension__ using Wide = unsigned __int128;
    const Kind& kind = kinds_[cell >= first_shorter_ ? 1 : 0];
    const auto block = static_cast<std::size_t>(Wide{cell - kind.extra} * kind.reciprocal >> 64U);
    const std::size_t index = cell - kind.extra - block * kind.length;
    if (index >= kind.length) [[unlikely]] {
      return {block + 1, index - kind.length};
    }
    return {block, index};
  }

 private:
  /// The longer blocks, or the shorter ones.
  struct Kind {
    Kind(std::size_t cells, std::size_t longer) noexcept
        : length(cells), reciprocal(UINT64_MAX / std::max<std::size_t>(cells, 1)), extra(longer) {}

    std::size_t length;
    std::uint64_t reciprocal;
    std::size_t extra;  // how many longer blocks come before these
  };

  std::size_t blocks_ = 1;
  std::array<Kind, 2> kinds_{Kind(1, 0), Kind(0, 0)};
  std::size_t first_shorter_ = 0;  // cell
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

  /// Sets `start` and `extent`, which have an entry for each axis, to the block of a valid rank.
  void block(int rank, std::span<std::size_t> start, std::span<std::size_t> extent) const noexcept {
    auto rest = static_cast<std::size_t>(rank);
    for (std::size_t axis = start.size(); axis-- > 0; rest /= axes[axis].blocks()) {
      start[axis] = axes[axis].start(rest % axes[axis].blocks());
      extent[axis] = axes[axis].extent(rest % axes[axis].blocks());
    }
  }

  /// `position` must be in the array.
  [[nodiscard]] Place locate(std::span<const std::size_t> position) const noexcept {
    std::size_t rank = 0;
    std::size_t index = 0;
    for (std::size_t i = 0; i < position.size(); ++i) {
      const BlockedAxis& axis = axes[i];
      const BlockedAxis::Place along = axis.locate(position[i]);
      rank = rank * axis.blocks() + along.block;
      index = index * axis.extent(along.block) + along.index;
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
