#pragma once

#include <transom/layout/detail/arguments.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <cstddef>
#include <ranges>
#include <type_traits>

namespace transom {

/// Refers to a contiguous range of 4- or 8-byte integers, which name cells across all ranks. They
/// need not be dense or sorted.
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
/// each in the order given here. The lists are needed only while a Halo is built.
struct Mesh {
  /// No index may be owned twice.
  GlobalIndices owned{};

  /// Each is owned by some rank, which may be this one.
  GlobalIndices ghosts{};
};

}  // namespace transom
