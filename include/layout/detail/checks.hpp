/// \file
/// The out-of-line checks of views. They throw InvalidArgument unless they say otherwise.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace transom::detail {

/// A view whose elements are adjacent, in row-major order. `is_contiguous` tells whether one is.
[[nodiscard]] TRANSOM_EXPORT ViewDescriptor dense_view(const GlobalPtr& ptr,
                                                       std::span<const std::size_t> extents,
                                                       std::size_t element_size);
[[nodiscard]] TRANSOM_EXPORT bool is_contiguous(const ViewDescriptor& view);

/// The elements of a flat or contiguous view, without a selection, as a row-major array.
[[nodiscard]] TRANSOM_EXPORT ViewDescriptor reshaped(const ViewDescriptor& view,
                                                     std::span<const std::size_t> extents);

/// Whether two views, or parts of distributed arrays, can be the sides of one copy: they have the
/// same extents, or one is flat and has the same count.
template <class One, class Other>
[[nodiscard]] bool shapes_match(const One& one, const Other& other) noexcept {
  return one.dimensions == 1 || other.dimensions == 1
             ? one.size() == other.size()
             : std::ranges::equal(one.shape(), other.shape());
}

/// Throws unless a layout describes memory that can exist. A stride of 1 is `unit` bytes.
TRANSOM_EXPORT void check_strides(std::uintptr_t address, std::size_t element_size,
                                  std::span<const std::size_t> extents,
                                  std::span<const std::ptrdiff_t> strides, std::size_t unit);

/// Throws unless `view` can be laid out row-major as `extents`.
TRANSOM_EXPORT void check_shape(const ViewDescriptor& view, std::span<const std::size_t> extents);

/// Throws unless `view` has such an axis.
TRANSOM_EXPORT void check_selectable(const ViewDescriptor& view, std::size_t axis);

/// Throws unless `ptr`, which is the named side of a copy, is on this rank.
TRANSOM_EXPORT void require_local(const char* operation, const char* side, const GlobalPtr& ptr);

/// Like `require_local`, but also throws for device memory.
TRANSOM_EXPORT void require_on_host(const char* operation, const char* side, const GlobalPtr& ptr);

/// These use `what` in their error messages.
TRANSOM_EXPORT void check_positive(const char* what, std::size_t value);
TRANSOM_EXPORT void check_below(const char* what, std::size_t index, std::size_t count);

TRANSOM_EXPORT void check_permutation(std::span<const std::size_t> order);

/// Sets each element of `view` to the one at `value`. Throws unless `view` is local host memory.
TRANSOM_EXPORT void fill(const ViewDescriptor& view, std::uintptr_t value);

// These take scalars, so that a view in a hot loop can stay in registers.
[[noreturn, gnu::cold]] TRANSOM_EXPORT void throw_out_of_range(const char* operation,
                                                               const BufferBase* buffer, int rank,
                                                               std::size_t axis, std::size_t extent,
                                                               std::size_t start,
                                                               std::size_t count);
[[noreturn]] TRANSOM_EXPORT void throw_not_local(const char* operation, const BufferBase* buffer,
                                                 int rank);
[[noreturn]] TRANSOM_EXPORT void throw_span_of_device(const BufferBase* buffer);

/// Throws InvalidState for a default-constructed or moved-from `what`.
[[noreturn]] TRANSOM_EXPORT void throw_empty(const char* what);

}  // namespace transom::detail
