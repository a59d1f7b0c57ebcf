#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/checks.hpp>

#include <algorithm>

namespace transom::detail {
namespace {

/// Whether the distance from the lowest element to the highest is the size of a possible object.
bool is_addressable(std::span<const std::size_t> extents, std::span<const std::ptrdiff_t> strides,
                    std::size_t unit) {
  std::size_t reach = 0;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const std::array factors{extents[axis] - 1, magnitude(strides[axis])};
    const auto bytes = checked_product(factors, unit);
    if (!bytes || (reach += *bytes) > PTRDIFF_MAX) return false;
  }
  return true;
}

}  // namespace

ViewDescriptor dense_view(const GlobalPtr& ptr, std::span<const std::size_t> extents,
                          std::size_t element_size) {
  ViewDescriptor view{ptr, element_size, extents.size(), {}, {}, {}};
  std::size_t stride = element_size;
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) {
    view.extents[axis] = extents[axis];
    view.strides[axis] = as_given(stride);
  }
  return view;
}

ViewDescriptor reshaped(const ViewDescriptor& view, std::span<const std::size_t> extents) {
  const std::size_t pitch =
      view.dimensions == 1 ? static_cast<std::size_t>(view.strides[0]) : view.element_size;
  ViewDescriptor shaped = dense_view(view.ptr, extents, pitch);
  shaped.element_size = view.element_size;
  return shaped;
}

bool is_contiguous(const ViewDescriptor& view) {
  std::size_t dense = view.element_size;
  for (std::size_t axis = view.dimensions; axis-- > 0;) {
    const std::size_t extent = view.extents[axis];
    if (extent != 1 && view.strides[axis] != as_given(dense)) return view.size() == 0;
    dense *= extent;
  }
  return true;
}

void check_strides(std::uintptr_t address, std::size_t element_size,
                   std::span<const std::size_t> extents, std::span<const std::ptrdiff_t> strides,
                   std::size_t unit) {
  const auto bytes = checked_product(extents, element_size);
  if (bytes == 0U) return;
  const auto refuse = [&](const char* why) {
    return InvalidArgument(concat("a view of ", extents_text(extents), " elements ", why));
  };
  if (!bytes) throw refuse("has a negative extent, or a size that overflows");
  if (!is_addressable(extents, strides, unit))
    throw refuse("has strides that overflow the address space");
  if (address == 0) throw refuse("was given a null pointer");
}

void check_shape(const ViewDescriptor& view, std::span<const std::size_t> extents) {
  const auto refuse = [&](const char* why) {
    return InvalidArgument(concat("shape ", extents_text(extents), " does not fit ",
                                  view_text(view.ptr.buffer, view.ptr.rank), " of ",
                                  extents_text(view), buffer_note(view.ptr.buffer), why));
  };
  const auto count = checked_product(extents);
  if (!count) throw refuse(": an extent is negative, or their product overflows");
  if (*count < view.size()) throw refuse(": slice it first, to use only a part");
  if (*count > view.size()) throw refuse(": it has too few elements");
  if (view.dimensions > 1 && !is_contiguous(view)) {
    throw refuse(": only a flat or contiguous view can change its shape");
  }
}

void check_selectable(const ViewDescriptor& view, std::size_t axis) {
  if (axis >= view.dimensions) {
    throw InvalidArgument(concat("select along axis ", as_given(axis), " of a view of ",
                                 extents_text(view), ", whose last axis is ", view.dimensions - 1));
  }
}

void throw_out_of_range(const char* operation, const BufferBase* buffer, int rank, std::size_t axis,
                        std::size_t extent, std::size_t start, std::size_t count) {
  throw InvalidArgument(concat(operation, " of ", as_given(count), " from ", as_given(start),
                               " does not fit ", view_text(buffer, rank), ", whose axis ", axis,
                               " has ", extent, " elements", buffer_note(buffer)));
}

void throw_not_local(const char* operation, const BufferBase* buffer, int rank) {
  throw InvalidArgument(concat(operation, " needs this rank's own memory, but was given ",
                               view_text(buffer, rank), buffer_note(buffer)));
}

void require_local(const char* operation, const char* side, const GlobalPtr& ptr) {
  if (ptr.local) return;
  throw InvalidArgument(concat(operation, " needs its ", side, " on this rank, but was given ",
                               view_text(ptr.buffer, ptr.rank), buffer_note(ptr.buffer),
                               ". The destination comes first, as in memcpy"));
}

void require_on_host(const char* operation, const char* side, const GlobalPtr& ptr) {
  if (is_on_device(ptr)) {
    throw InvalidArgument(concat(operation, " was given a view of device memory",
                                 buffer_note(ptr.buffer),
                                 ", but this is a host engine. Use a StreamEngine"));
  }
  require_local(operation, side, ptr);
}

void check_positive(const char* what, std::size_t value) {
  if (as_given(value) <= 0)
    throw InvalidArgument(concat(what, " of ", as_given(value), " is not positive"));
}

void check_below(const char* what, std::size_t index, std::size_t count) {
  if (index >= count)
    throw InvalidArgument(concat("there is no ", what, " ", as_given(index), " among ", count));
}

void check_permutation(std::span<const std::size_t> order) {
  for (const std::size_t axis : order) {
    check_below("axis", axis, order.size());
    if (std::ranges::count(order, axis) > 1)
      throw InvalidArgument(concat("permute names axis ", axis, " twice"));
  }
}

void throw_span_of_device(const BufferBase* buffer) {
  throw InvalidArgument(concat("span was asked of device memory", buffer_note(buffer),
                               ", which the host cannot read. Give data() to a kernel, or copy "
                               "with a StreamEngine"));
}

void throw_empty(const char* what) {
  throw InvalidState(
      concat("this ", what, " holds nothing: it was moved from, freed, or never assigned"));
}

}  // namespace transom::detail
