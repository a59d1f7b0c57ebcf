#include "core/copy/copy_plan.hpp"

#include "core/copy/kernels/kernels.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

using Bounds = CopyPlan::Bounds;

std::ptrdiff_t scaled(std::ptrdiff_t stride, std::size_t factor) {
  return as_given(advance(0, factor, stride));
}

bool is_selected(const ViewDescriptor& view, std::size_t axis) {
  return view.indices && axis == view.selected_axis;
}

/// Names the buffer on the remote side, for an error message.
std::string context(const ViewDescriptor& to, const ViewDescriptor& from) {
  return buffer_note(to.ptr.buffer != nullptr && from.ptr.local ? to.ptr.buffer : from.ptr.buffer);
}

void check_shapes(const char* operation, const ViewDescriptor& to, const ViewDescriptor& from) {
  const auto refuse = [&](const char* why) {
    const std::string of = from.ptr.local ? "" : concat(" from rank ", from.ptr.rank);
    return InvalidArgument(concat(operation, " of ", extents_text(from), " elements", of,
                                  " does not fit ", view_text(to.ptr.buffer, to.ptr.rank), " of ",
                                  extents_text(to), context(to, from), why));
  };
  for (const ViewDescriptor* view : {&to, &from}) {
    if (view->indices && !checked_product(view->shape(), view->element_size)) {
      throw refuse(": the size of the selection overflows");
    }
  }
  if (to.size() != from.size()) throw refuse("");
  if (to.dimensions > 1 && from.dimensions > 1 && !std::ranges::equal(to.shape(), from.shape())) {
    throw refuse(": the extents must be the same, or one side flat");
  }
  for (std::size_t axis = 0; axis < to.dimensions; ++axis) {
    if (to.strides[axis] == 0 && to.extents[axis] > 1 && to.size() != 0) {
      throw refuse(": a destination cannot have a stride of 0");
    }
  }
}

void check_indices(const char* operation, const ViewDescriptor& view, const Bounds& written) {
  if (!view.indices) return;
  const std::size_t count = view.extents[view.selected_axis];
  require_apart(operation, view.indices, count, written);
  if (view.indices.is_on_device) return;
  const auto position = find_index_beyond(view.indices, count, view.selected_bound);
  if (!position) return;
  throw InvalidArgument(concat(operation, " selects index ", index_at(view.indices, *position),
                               " (entry ", *position, " of the list), but axis ",
                               view.selected_axis, " has ", view.selected_bound, " elements",
                               buffer_note(view.ptr.buffer)));
}

/// Whether one step of `outer` equals all the steps of `inner`, on both sides.
bool continues(const CopyPlan::Axis& outer, const CopyPlan::Axis& inner) {
  return std::ranges::all_of(std::array{destination, source}, [&](Side side) {
    return outer.step[side].bytes == scaled(inner.step[side].bytes, inner.extent) &&
           outer.step[side].indices == inner.step[side].indices * inner.extent;
  });
}

}  // namespace

std::int64_t index_at(const IndexList& list, std::size_t position) {
  const CopyPlan::Cursor first{.indices = list, .pitch = 1};
  const std::uint64_t bits = first.moved({0, 1}, position).address();
  const bool extend_sign = list.is_signed && list.width == sizeof(std::int32_t);
  return extend_sign ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

std::optional<std::size_t> find_index_beyond(const IndexList& list, std::size_t count,
                                             std::size_t bound) {
  // Read as unsigned, a negative 4-byte index is 2^31 or more.
  if (list.is_signed && list.width == sizeof(std::int32_t))
    bound = std::min(bound, std::size_t{1} << 31U);
  if (kernels().largest_index(list.data, list.width, count) < bound) return std::nullopt;
  std::size_t position = 0;
  while (static_cast<std::size_t>(index_at(list, position)) < bound) ++position;
  return position;
}

void require_apart(const char* operation, const IndexList& list, std::size_t count,
                   const Bounds& written) {
  const std::uintptr_t first = address_of(list.data);
  if (written.overlaps({first, first + count * list.width})) {
    throw InvalidArgument(concat(operation, " would write over its own list of indices"));
  }
}

Bounds bounds_of(const ViewDescriptor& view) {
  Bounds bounds{view.ptr.address, view.ptr.address + view.element_size};
  for (std::size_t axis = 0; axis < view.dimensions; ++axis) {
    const std::size_t extent = is_selected(view, axis) ? view.selected_bound : view.extents[axis];
    std::uintptr_t& edge = view.strides[axis] < 0 ? bounds.low : bounds.high;
    edge = advance(edge, extent - 1, view.strides[axis]);
  }
  return bounds;
}

CopyPlan::CopyPlan(const char* operation, const ViewDescriptor& to, const ViewDescriptor& from,
                   Side leading)
    : element_size_(to.element_size) {
  check_shapes(operation, to, from);
  if (to.size() == 0) return;
  bounds_ = {bounds_of(to), bounds_of(from)};
  const Bounds written = to.ptr.local ? bounds_[destination] : Bounds{};
  check_indices(operation, to, written);
  check_indices(operation, from, written);

  const ViewDescriptor& shaped = to.dimensions >= from.dimensions ? to : from;
  run_ = element_size_;
  dimensions_ = shaped.dimensions;
  for (std::size_t axis = 0; axis < dimensions_; ++axis) axes_[axis].extent = shaped.extents[axis];
  lay_out(destination, to);
  lay_out(source, from);
  sort_axes(leading);
  merge_axes();
}

CopyPlan CopyPlan::list(const std::array<ListedSide, 2>& sides, std::size_t count, std::size_t run,
                        std::size_t element_size) noexcept {
  const auto& [to, from] = sides;
  const auto step = [](const Cursor& start) {
    return start.indices ? Step{0, 1} : Step{start.pitch, 0};
  };
  const std::array axes{Axis{count, {step(to.start), step(from.start)}}};
  CopyPlan plan({to.start, from.start}, {to.bounds, from.bounds}, axes, run);
  plan.element_size_ = element_size;
  return plan;
}

std::span<const std::byte> CopyPlan::indices(Side side) const noexcept {
  std::size_t entries = 1;
  for (const Axis& axis : axes()) entries += (axis.extent - 1) * axis.step[side].indices;
  return {start_[side].indices.data, entries * start_[side].indices.width};
}

CopyPlan CopyPlan::with_indices(Side side, const std::byte* entries) const noexcept {
  CopyPlan moved = *this;
  moved.start_[side].indices.data = entries;
  return moved;
}

void CopyPlan::lay_out(Side side, const ViewDescriptor& view) noexcept {
  start_[side] = {view.ptr.address, view.indices, view.strides[view.selected_axis]};
  index_bounds_[side] = view.selected_bound;
  const bool flat = view.dimensions < dimensions_;  // it then takes the other side's shape
  std::size_t inner_elements = 1;
  for (std::size_t axis = dimensions_; axis-- > 0;) {
    const std::size_t own_axis = flat ? 0 : axis;
    const std::size_t steps = flat ? inner_elements : 1;
    axes_[axis].step[side] = is_selected(view, own_axis)
                                 ? Step{0, steps}
                                 : Step{scaled(view.strides[own_axis], steps), 0};
    inner_elements *= axes_[axis].extent;
  }
}

void CopyPlan::sort_axes(Side leading) noexcept {
  const auto distance = [&](const Axis& axis) {
    const Step& step = axis.step[leading];
    return magnitude(step.bytes) + step.indices * magnitude(start_[leading].pitch);
  };
  for (std::size_t sorted = 1; sorted < dimensions_; ++sorted) {
    for (std::size_t i = sorted; i > 0 && distance(axes_[i - 1]) < distance(axes_[i]); --i) {
      std::swap(axes_[i - 1], axes_[i]);
    }
  }
}

void CopyPlan::merge_axes() noexcept {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < dimensions_; ++i) {
    Axis axis = axes_[i];
    if (axis.extent == 1) continue;
    if (kept > 0 && continues(axes_[kept - 1], axis)) axis.extent *= axes_[--kept].extent;
    axes_[kept++] = axis;
  }
  const Step byte{1, 0};
  if (kept > 0 && continues(axes_[kept - 1], {run_, {byte, byte}})) run_ *= axes_[--kept].extent;
  dimensions_ = kept;
}

CopyPlan CopyPlan::with_packed(Side side, const std::byte* staging) const noexcept {
  CopyPlan packed = *this;
  std::size_t inner_bytes = run_;
  for (std::size_t axis = dimensions_; axis-- > 0;) {
    packed.axes_[axis].step[side] = {as_given(inner_bytes), 0};
    inner_bytes *= axes_[axis].extent;
  }
  packed.start_[side] = {address_of(staging), {}, 0};
  packed.bounds_[side] = {address_of(staging), address_of(staging) + inner_bytes};
  packed.merge_axes();
  return packed;
}

/// It cuts the outermost axis. But if one side is dense along that, as in a transpose, thin slices
/// would each touch all of that side's cache lines. Tiles then keep a few lines' depth.
CopyPlan::Cut CopyPlan::cut_for(std::size_t limit, Piece shape) const noexcept {
  const auto along = [&](std::size_t axis, std::size_t least) {
    const std::size_t extent = extent_of(axis);
    return Cut{axis, extent, std::max(limit / (bytes() / extent), least)};
  };
  if (shape == Piece::slice || dimensions_ < 2) return along(0, 1);
  for (const Step& step : axes_[0].step) {
    if (magnitude(step.bytes) != run_ || step.indices != 0 || run_ >= cache_line) continue;
    const std::size_t depth = 4 * cache_line / run_;
    return axes_[0].extent > depth ? along(0, depth) : along(1, 1);
  }
  return along(0, 1);
}

std::optional<std::pair<CopyPlan, CopyPlan>> CopyPlan::split(std::size_t limit) const noexcept {
  if (bytes() <= limit) return std::nullopt;
  const std::size_t extent = extent_of(0);
  const std::size_t count = limit / (bytes() / extent);
  if (count == 0) return std::nullopt;
  return std::pair(part(0, 0, count), part(0, count, extent - count));
}

CopyPlan CopyPlan::part(std::size_t axis, std::size_t first, std::size_t count) const noexcept {
  CopyPlan part = *this;
  for (const Side side : {destination, source}) {
    const Step step = dimensions_ == 0 ? Step{as_given(element_size_), 0} : axes_[axis].step[side];
    part.start_[side] = start_[side].moved(step, first);
  }
  if (dimensions_ == 0) {
    part.run_ = count * element_size_;
  } else {
    part.axes_[axis].extent = count;
    part.merge_axes();
  }
  return part;
}

}  // namespace transom::detail
