#pragma once

#include <transom/layout/detail/arguments.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <cstddef>
#include <ranges>

namespace transom {

/// Refers to a contiguous range of 4- or 8-byte integers, which identify cells across all ranks.
/// The indices need not be dense or sorted.
class GlobalIndices {
 public:
  GlobalIndices() = default;

  /// The range is not copied, and must not be an owning temporary.
  template <detail::IndexRange R>
  GlobalIndices(R&& indices) noexcept
      : list_(detail::index_list(indices)),
        size_(static_cast<std::size_t>(std::ranges::size(indices))) {}

  /// The number of indices.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  friend detail::Access;
  [[nodiscard]] const detail::IndexList& inside() const noexcept { return list_; }

  detail::IndexList list_;
  std::size_t size_ = 0;
};

/// This rank's part of an unstructured mesh. A field holds the owned cells and then the ghosts,
/// each in the order given here. Only Halo's constructor reads the lists.
struct Mesh {
  /// The cells that this rank owns. No cell may be owned twice.
  GlobalIndices owned{};

  /// This rank's ghost cells. Each must be owned by some rank, which may be this one.
  GlobalIndices ghosts{};
};

}  // namespace transom
