#include "mpi/plan/copy_plans.hpp"

#include "core/util/text.hpp"

namespace transom::detail::halo {

CopyPlan plan_box(const std::array<Lattice, 2>& lattices, const Cell& extent,
                  std::size_t bytes) noexcept {
  std::array<CopyPlan::Cursor, 2> start;
  std::array<CopyPlan::Bounds, 2> bounds;
  InMemoryOrder<CopyPlan::Axis> axes;
  for (const End end : {destination, source}) {
    const Lattice& lattice = lattices[end];
    start[end].origin = lattice.address;
    bounds[end] = {lattice.address, lattice.address + bytes};
    for (std::size_t i = 0; i < extent.size(); ++i) {
      axes[i].extent = extent[i];
      axes[i].step[end] = {lattice.strides[i], 0};
      std::uintptr_t& edge = lattice.strides[i] < 0 ? bounds[end].low : bounds[end].high;
      edge = advance(edge, extent[i] - 1, lattice.strides[i]);
    }
  }
  CopyPlan plan(start, bounds, axes, bytes);
  plan.merge_axes();
  return plan;
}

CopyPlan plan_list(Way way, const Strip& strip, std::span<const std::uint64_t> list,
                   std::uintptr_t message, std::size_t pitch) noexcept {
  const IndexList indices{std::as_bytes(list).data(), sizeof(std::uint64_t), false};
  const CopyPlan::Axis axis{list.size(), ends<CopyPlan::Step>(way, {0, 1}, {as_given(pitch), 0})};
  return {ends<CopyPlan::Cursor>(way, {strip.address, indices, strip.field.strides.back()},
                                 {message, {}, 0}),
          ends<CopyPlan::Bounds>(way, bounds_of(strip.field.region),
                                 {message, message + (list.size() - 1) * pitch + strip.field.run}),
          std::span(&axis, 1), strip.field.run};
}

}  // namespace transom::detail::halo
