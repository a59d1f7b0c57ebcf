#include "core/copy/combine.hpp"

namespace transom::detail {

void combine(const CopyPlan& plan, Operation operation, const Kernels& with, Cold cold) {
  using Cursor = CopyPlan::Cursor;

  // A kernel takes the innermost axis, unless that steps through the source's list of indices.
  std::span<const CopyPlan::Axis> outer = plan.axes();
  CopyPlan::Axis inner{1, {}};
  if (!outer.empty() && outer.back().step[source].indices == 0 &&
      outer.back().step[destination].indices <= 1) {
    inner = outer.back();
    outer = outer.first(outer.size() - 1);
  }
  walk(outer, plan.start(destination), plan.start(source),
       [&](const Cursor& to, const Cursor& from) {
         const std::byte* const values = to_pointer(from.address());
         if (inner.step[destination].indices == 0) {
           const Stride axis{inner.extent, inner.step[destination].bytes, inner.step[source].bytes};
           return with.combine(to_pointer(to.address()), values, axis, plan.run(), operation);
         }
         const IndexedRuns shape{inner.extent, plan.run(), to.indices.width, to.pitch,
                                 inner.step[source].bytes};
         with.combine_indexed(to_pointer(to.origin), values, to.indices.data, shape, operation,
                              cold);
       });
}

}  // namespace transom::detail
