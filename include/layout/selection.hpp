#pragma once

#include <transom/layout/detail/view_descriptor.hpp>
#include <transom/layout/element.hpp>

#include <cstddef>

namespace transom {

/// The elements of a view that a list of indices picks along one axis; see `View::select`.
/// As a source it gathers, and as a destination it scatters.
///
/// A selection owns nothing. Each copy that uses it reads and checks the indices, so they must not
/// change until that copy is complete.
template <Element T>
class Selection {
 public:
  using element_type = T;  ///< Const in a source that is read-only.

  /// The number of elements picked.
  [[nodiscard]] std::size_t size() const noexcept { return descriptor_.size(); }

 private:
  friend detail::Access;
  explicit Selection(const detail::ViewDescriptor& view) noexcept : descriptor_(view) {}
  [[nodiscard]] const detail::GlobalPtr& inside() const noexcept { return descriptor_.ptr; }
  [[nodiscard]] const detail::ViewDescriptor& descriptor() const noexcept { return descriptor_; }

  detail::ViewDescriptor descriptor_;
};

}  // namespace transom
