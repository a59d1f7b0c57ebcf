/// \file
/// C's views, checked and converted to the library's.
#pragma once

#include "c/handles.hpp"

#include <transom/dma/detail/plan_field.hpp>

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

/// A view of a dense array that has yet to be given its memory.
[[nodiscard]] transom_view dense_layout(transom_type type, std::span<const std::size_t> extents,
                                        bool column_major);

}  // namespace transom::detail::c
