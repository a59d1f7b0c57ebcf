#pragma once

#include <transom/layout/detail/arguments.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>

namespace transom {

/// Consecutive indices, which take no memory.
struct IndexRange {
  IndexRange() = default;

  /// Takes integers of any type.
  template <std::integral First, std::integral Count>
  constexpr IndexRange(First first_index, Count index_count) noexcept
      : first(static_cast<std::int64_t>(first_index)),
        count(static_cast<std::size_t>(index_count)) {}

  std::int64_t first = 0;  ///< The lowest index.
  std::size_t count = 0;   ///< The number of indices.
};

namespace detail {

/// The indices are in `list` if there is one, and are `range` otherwise. Its count is always set.
struct MeshIndices {
  IndexList list;
  IndexRange range;
};

}  // namespace detail

/// An IndexRange, or a reference to a contiguous range of 4- or 8-byte integers. Those need not be
/// dense or sorted.
class GlobalIndices {
 public:
  GlobalIndices() = default;

  /// The range is not copied, and must not be an owning temporary.
  template <detail::IndexArray R>
  GlobalIndices(R&& indices) noexcept
      : indices_{detail::index_list(indices), {0, std::ranges::size(indices)}} {}

  /// Stands for the list of those indices.
  GlobalIndices(IndexRange range) noexcept : indices_{{}, range} {}

  /// The number of indices.
  [[nodiscard]] std::size_t size() const noexcept { return indices_.range.count; }

 private:
  friend detail::Access;
  explicit GlobalIndices(const detail::MeshIndices& indices) noexcept : indices_(indices) {}
  [[nodiscard]] const detail::MeshIndices& inside() const noexcept { return indices_; }

  detail::MeshIndices indices_;
};

/// This rank's part of an unstructured mesh. By default a field holds the owned cells and then the
/// ghosts, each in the order given here. Only Halo's constructor reads the lists.
struct Mesh {
  /// The global indices of the cells that this rank owns. No cell may be owned twice.
  GlobalIndices owned{};

  /// Those of this rank's ghosts. Each must be owned by some rank, which may be this one.
  GlobalIndices ghosts{};

  /// If given, the place in a field of each owned cell. No two cells may have the same place. A
  /// field may then hold other cells too, which the halo leaves alone.
  GlobalIndices owned_at{};

  /// The same for the ghosts. If it is not given, they begin at place `owned.size()`.
  GlobalIndices ghosts_at{};

  /// If given, the number of cells in a field. Otherwise a field ends with the last owned cell or
  /// ghost.
  std::optional<std::size_t> cells{};
};

}  // namespace transom
