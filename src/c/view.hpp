/// \file
/// C's views, checked and converted to the library's.
#pragma once

#include "c/handles.hpp"

#include <transom/dma/detail/plan_field.hpp>

#include <cstddef>
#include <cstring>

namespace transom::detail::c {

/// The extents and strides of a view, before any selection, with at least one axis. Throws
/// InvalidArgument unless it lies within its buffer or array, or in memory that can exist. For a
/// distributed array, the address is the offset in the whole.
[[nodiscard]] ViewDescriptor layout_of(const char* call, const transom_view& view);

/// A view of a buffer or of the application's memory, with its selection. If its indices count from
/// 1, `lists` keeps a copy of them.
[[nodiscard]] ViewDescriptor operand_of(const char* call, const transom_view& view,
                                        IndexLists& lists);

/// The same for a plan, which takes no selection.
[[nodiscard]] TypedView field_of(const char* call, const transom_view& view);

/// Makes `view` one of a dense array that has yet to be given its memory.
[[gnu::always_inline]] inline void set_dense_layout(transom_view& view, transom_type type,
                                                    std::size_t element_size,
                                                    std::span<const std::size_t> extents,
                                                    bool column_major) noexcept {
  // In parts, as GCC would clear the whole with `rep stos`, which costs more than a put.
  std::memset(&view, 0, offsetof(transom_view, extents));
  std::memset(view.extents, 0, sizeof view.extents);
  std::memset(view.strides, 0, sizeof view.strides);
  view.type = type;
  view.dimensions = static_cast<std::int32_t>(extents.size());
  std::size_t stride = element_size;
  for (std::size_t step = 0; step < extents.size(); ++step) {
    const std::size_t axis = column_major ? step : extents.size() - 1 - step;
    view.extents[axis] = extents[axis];
    view.strides[axis] = as_given(stride);
    stride *= extents[axis];
  }
}

}  // namespace transom::detail::c
