#include "mpi/plan/copy_plans.hpp"

#include "core/util/text.hpp"

namespace transom::detail::halo {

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
  plan.merge_axes();
  return plan;
}

CopyPlan plan_list(Direction direction, const FieldSlice& slice,
                   std::span<const std::uint64_t> list, std::uintptr_t message,
                   std::size_t pitch) noexcept {
  const IndexList indices{std::as_bytes(list).data(), sizeof(std::uint64_t), false};
  const CopyPlan::Axis axis{list.size(),
                            ends<CopyPlan::Step>(direction, {0, 1}, {as_given(pitch), 0})};
  return {ends<CopyPlan::Cursor>(direction, {slice.address, indices, slice.field.strides.back()},
                                 {message, {}, 0}),
          ends<CopyPlan::Bounds>(direction, bounds_of(slice.field.view),
                                 {message, message + (list.size() - 1) * pitch + slice.field.run}),
          std::span(&axis, 1), slice.field.run};
}

}  // namespace transom::detail::halo
