#include "mpi/plan/copy_plans.hpp"

#include "core/util/text.hpp"

namespace transom::detail::plan {

CopyPlan plan_box(const std::array<StridedPtr, 2>& boxes, const Cell& extent,
                  std::size_t bytes) noexcept {
  std::array<CopyPlan::Cursor, 2> start;
  std::array<CopyPlan::Bounds, 2> bounds;
  InMemoryOrder<CopyPlan::Axis> axes;
  for (const Side side : {destination, source}) {
    const StridedPtr& box = boxes[side];
    start[side].origin = box.address;
    bounds[side] = {box.address, box.address + bytes};
    for (std::size_t i = 0; i < extent.size(); ++i) {
      axes[i].extent = extent[i];
      axes[i].step[side] = {box.strides[i], 0};
      std::uintptr_t& edge = box.strides[i] < 0 ? bounds[side].low : bounds[side].high;
      edge = advance(edge, extent[i] - 1, box.strides[i]);
    }
  }
  CopyPlan plan(start, bounds, axes, bytes);
  plan.sort_axes(destination);
  plan.merge_axes();
  return plan;
}

CopyPlan plan_local(const std::array<const Field*, 2>& fields,
                    const std::array<CellSet, 2>& by_role, Role written) {
  const std::size_t run = std::min(fields[destination]->run, fields[source]->run);
  std::array<CopyPlan::Cursor, 2> start;
  std::array<CopyPlan::Bounds, 2> bounds;
  std::array<CopyPlan::Axis, 1 + max_grid_axes> axes;
  for (const Side side : {destination, source}) {
    const Field& field = *fields[side];
    const Role role = side == destination ? written : counterpart(written);
    const CellSet& set = by_role[role];
    const FieldSlice first{field, field.view.ptr.address, 0};
    bounds[side] = bounds_of(field.view);
    axes[0].extent = field.cell_bytes() / run;
    axes[0].step[side] = {field.level_stride, 0};
    for (std::size_t i = 0; i < max_grid_axes; ++i) {
      axes[1 + i].extent = set.extent[i];
      axes[1 + i].step[side] = {field.strides[i], 0};
    }
    if (set.is_listed) {
      start[side] = listed_cells(first, as_indices(field.graph->places(role, set).data())).start;
      axes.back().step[side] = {0, 1};
    } else {
      start[side].origin = first.at(set.start);
    }
  }
  CopyPlan plan(start, bounds, axes, run);
  plan.sort_axes(destination);
  plan.merge_axes();
  return plan;
}

}  // namespace transom::detail::plan
