#include "c/array.hpp"

#include "core/util/arithmetic.hpp"

namespace transom::detail::c {
namespace {

using Position = std::array<std::size_t, max_dimensions>;

Position position_of(const Distribution& array, std::size_t cell) {
  Position position{};
  for (std::size_t axis = array.dimensions; axis-- > 1; cell /= array.axes[axis].cells())
    position[axis] = cell % array.axes[axis].cells();
  position[0] = cell;
  return position;
}

/// With the axes in the application's order.
Box<max_dimensions> block_of(const transom_array& array, int rank) {
  const Distribution& all = array.distribution;
  check_below("rank", static_cast<std::size_t>(rank),
              static_cast<std::size_t>(array.blocks.allocation->area_info().size));
  Box<max_dimensions> box;
  const std::span start = std::span(box.start).first(all.dimensions);
  const std::span extent = std::span(box.extent).first(all.dimensions);
  all.block(rank, start, extent);
  if (array.column_major) {
    std::ranges::reverse(start);
    std::ranges::reverse(extent);
  }
  return box;
}

/// The extents of a view, with that of its selection.
ViewDescriptor selected(const transom_view& view, ViewDescriptor layout) {
  if (view.indices.type == 0) return layout;
  layout.selected_axis = static_cast<std::size_t>(view.selected_axis);
  check_below("axis", layout.selected_axis, static_cast<std::size_t>(view.dimensions));
  layout.indices = list_in_place(view.indices);
  layout.selected_bound = std::exchange(layout.extents[layout.selected_axis], view.indices.count);
  if (!checked_product(layout.shape(), layout.element_size))
    throw InvalidArgument("the size of a selection overflows");
  return layout;
}

/// The offset in bytes of each element of a view, in row-major order.
std::vector<std::size_t> offsets_of(const char* call, const transom_view& view,
                                    const ViewDescriptor& layout) {
  std::vector<std::size_t> offsets{layout.ptr.address};
  for (std::size_t axis = 0; axis < layout.dimensions; ++axis) {
    const bool is_selected = layout.indices && axis == layout.selected_axis;
    const auto picked = is_selected ? from_zero(call, view.indices, layout.selected_bound)
                                    : std::vector<std::int64_t>();
    std::vector<std::size_t> finer;
    finer.reserve(offsets.size() * layout.extents[axis]);
    for (const std::size_t first : offsets) {
      for (std::size_t i = 0; i < layout.extents[axis]; ++i) {
        const std::size_t entry = is_selected ? static_cast<std::size_t>(picked[i]) : i;
        finer.push_back(advance(first, entry, layout.strides[axis]));
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

/// The rule for a destination, which a list of its cells would no longer show.
void require_distinct(const char* call, const ViewDescriptor& cells) {
  for (std::size_t axis = 0; axis < cells.dimensions && cells.size() != 0; ++axis) {
    if (cells.strides[axis] != 0 || cells.extents[axis] == 1) continue;
    throw InvalidArgument(
        concat(call, ": a destination cannot have a stride of 0", buffer_note(cells.ptr.buffer)));
  }
}

/// If `far` is a box, with its axes in any order, this sets `part` to it, and returns `local` with
/// the array's axes.
std::optional<ViewDescriptor> as_box(const ViewDescriptor& far, ViewDescriptor local,
                                     PartDescriptor& part) {
  if (far.indices || (local.indices && local.extents[local.selected_axis] == 1)) return {};
  if (local.dimensions != far.dimensions) {
    if (local.dimensions != 1 || local.indices) return {};
    local = reshaped(local, far.shape());
  }
  const Distribution& array = part.distribution;
  part.start = position_of(array, far.ptr.address / far.element_size);
  ViewDescriptor ordered = local;
  ordered.dimensions = part.dimensions = array.dimensions;
  std::size_t stride = far.element_size;
  for (std::size_t axis = array.dimensions; axis-- > 0; stride *= array.axes[axis].cells()) {
    ordered.extents[axis] = 1;
    ordered.strides[axis] = 0;
    for (std::size_t own = 0; own < far.dimensions; ++own) {
      const std::size_t room = array.axes[axis].cells() - part.start[axis];
      if (far.strides[own] != as_given(stride) || far.extents[own] == 1 || far.extents[own] > room)
        continue;
      ordered.extents[axis] = local.extents[own];
      ordered.strides[axis] = local.strides[own];
      if (own == local.selected_axis) ordered.selected_axis = axis;
    }
    part.extents[axis] = ordered.extents[axis];
  }
  if (!local.indices) ordered.selected_axis = 0;
  return part.size() == far.size() ? std::optional(ordered) : std::nullopt;
}

}  // namespace

Request submit_distributed(Engine& engine, const TransferMode& mode, const transom_view& far,
                           const ViewDescriptor& local) {
  const ViewDescriptor cells = selected(far, layout_of(mode.name, far));
  const transom_array& array = *far.array;
  if (!shapes_match(local, cells)) {
    throw InvalidArgument(concat(mode.name, " of ", extents_text(local), " elements does not fit ",
                                 extents_text(cells), " cells of a distributed array",
                                 buffer_note(cells.ptr.buffer)));
  }
  if (mode.kind == TransferKind::put) require_distinct(mode.name, cells);
  const GlobalPtr own = array.blocks.part(array.blocks.allocation->area_info().rank).ptr;
  PartDescriptor part{array.distribution, own, {}, 1, {}, {}};
  if (cells.size() == 0) return Untyped::submit(engine, mode, part, local);
  if (const auto ordered = as_box(cells, local, part))
    return Untyped::submit(engine, mode, part, *ordered);

  // The engine reads a list of cells only during the call.
  const auto submit_list = [&](IndexList list) {
    return Untyped::submit(engine, mode, {array.distribution, own, list, 1, {}, {cells.size()}},
                           local);
  };
  const bool selects_from_all = cells.indices && cells.dimensions == 1 &&
                                cells.strides[0] == as_given(cells.element_size) &&
                                cells.selected_bound == array.distribution.size();
  if (selects_from_all && far.indices.base == 0) return submit_list(cells.indices);
  if (selects_from_all) {
    const auto list = from_zero(mode.name, far.indices, cells.selected_bound);
    return submit_list(index_list(list));
  }
  std::vector<std::size_t> list = offsets_of(mode.name, far, cells);
  for (std::size_t& cell : list) cell /= cells.element_size;
  return submit_list(index_list(list));
}

GlobalPtr only_element(const char* call, const transom_view& view) {
  const ViewDescriptor layout = selected(view, layout_of(call, view));
  if (layout.size() != 1) {
    throw InvalidArgument(concat(call, " takes one element, but was given a view of ",
                                 extents_text(layout), buffer_note(layout.ptr.buffer)));
  }
  GlobalPtr element = layout.ptr;
  if (layout.indices) element.address = offsets_of(call, view, layout).front();
  if (view.array == nullptr) return element;

  const Distribution& array = view.array->distribution;
  const Position position = position_of(array, element.address / layout.element_size);
  const auto [rank, index] = array.locate(std::span(position).first(array.dimensions));
  element = view.array->blocks.part(rank).ptr;
  element.address += index * layout.element_size;
  return element;
}

}  // namespace transom::detail::c

using namespace transom::detail;
using namespace transom::detail::c;

transom_status transom_array_create(transom_area* area, transom_type type, int dimensions,
                                    const size_t* extents, const transom_array_options* options,
                                    transom_array** array) {
  return guarded([&] {
    constexpr const char* what = "a distributed array";
    ArgumentChecks checks(*given(area, "an area").host);
    transom_array*& made = result(array);
    transom::WindowArea& host = area->on_host(what);
    const auto how = options_or_defaults(options, "transom_array_options");
    const std::span shape =
        given(extents, axis_count(dimensions, 1, TRANSOM_MAX_DIMENSIONS, what), "the extents");
    const ElementType& element = type_of(type).element;

    std::vector<std::size_t> cells(shape.begin(), shape.end());
    std::vector<int> ranks(how.ranks, how.ranks + shape.size());
    const bool column_major = how.column_major != 0 && shape.size() > 1;
    if (column_major) {
      std::ranges::reverse(cells);
      std::ranges::reverse(ranks);
    }
    checks.passed();
    const Distribution distribution(host, cells, ranks);
    auto blocks = Untyped::allocate(host, distribution.largest_block(), element,
                                    {.name = how.name != nullptr ? how.name : ""});
    made = new transom_array{distribution, column_major, {std::move(blocks), type, element.size}};
  });
}

void transom_array_destroy(transom_array* array) { delete array; }

transom_status transom_array_view(const transom_array* array, transom_view* view) {
  return guarded([&] {
    const Distribution& all = given(array, "a distributed array").distribution;
    Position cells{};
    for (std::size_t axis = 0; axis < all.dimensions; ++axis)
      cells[axis] = all.axes[array->stored_axis(axis)].cells();
    set_dense_layout(result(view), array->blocks.type, array->blocks.element_size,
                     std::span(cells).first(all.dimensions), array->column_major);
    view->array = array;
  });
}

transom_status transom_array_local(const transom_array* array, transom_view* view, void** data) {
  return guarded([&] {
    const transom_buffer& blocks = given(array, "a distributed array").blocks;
    const int rank = blocks.allocation->area_info().rank;
    const GlobalPtr own = blocks.part(rank).ptr;
    if (data != nullptr) *data = to_pointer(own.address);
    if (view == nullptr) return;
    const Position cells = block_of(*array, rank).extent;
    set_dense_layout(*view, blocks.type, blocks.element_size,
                     std::span(cells).first(array->distribution.dimensions), array->column_major);
    view->buffer = &blocks;
    view->rank = rank;
  });
}

transom_status transom_array_ranks(const transom_array* array, int* ranks) {
  return guarded([&] {
    const Distribution& all = given(array, "a distributed array").distribution;
    for (std::size_t axis = 0; axis < all.dimensions; ++axis)
      (&result(ranks))[axis] = static_cast<int>(all.axes[array->stored_axis(axis)].blocks());
  });
}

transom_status transom_array_block(const transom_array* array, int rank, size_t* start,
                                   size_t* extent) {
  return guarded([&] {
    const auto box = block_of(given(array, "a distributed array"), rank);
    const std::array results{&result(start), &result(extent)};
    std::copy_n(box.start.begin(), array->distribution.dimensions, results[0]);
    std::copy_n(box.extent.begin(), array->distribution.dimensions, results[1]);
  });
}

transom_status transom_array_owner(const transom_array* array, const size_t* position, int* rank) {
  return guarded([&] {
    const Distribution& all = given(array, "a distributed array").distribution;
    const std::span cell = given(position, all.dimensions, "a position");
    Position stored{};
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      const std::size_t cells = all.axes[array->stored_axis(axis)].cells();
      if (cell[axis] >= cells) {
        throw transom::InvalidArgument(concat("owner was asked for cell ", as_given(cell[axis]),
                                              " of axis ", axis, ", which has ", cells,
                                              buffer_note(array->blocks.allocation.get())));
      }
      stored[array->stored_axis(axis)] = cell[axis];
    }
    result(rank) = all.locate(std::span(stored).first(cell.size())).rank;
  });
}
