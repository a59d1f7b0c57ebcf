#include "core/copy/copy.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/checks.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

#include <new>

namespace transom::detail {
namespace {

using Axis = CopyPlan::Axis;
using Cursor = CopyPlan::Cursor;

bool is_indexed(const Axis& axis) {
  return axis.step[destination].indices != 0 || axis.step[source].indices != 0;
}

/// Whether some whole number of steps along `axes`, forwards or back, comes within `run` bytes of
/// `distance`. Both sides have the same strides, and each axis is wider than all those inside it.
bool reaches(std::span<const Axis> axes, std::size_t run, std::size_t distance) {
  if (axes.empty()) return distance < run;
  const std::size_t stride = magnitude(axes.front().step[source].bytes);
  const std::size_t last = axes.front().extent - 1;
  const std::size_t below = std::min(distance / stride, last);
  return reaches(axes.subspan(1), run, distance - below * stride) ||
         (below < last && reaches(axes.subspan(1), run, (below + 1) * stride - distance));
}

/// Whether both sides have the same strides, each wider than all the axes inside it, as two faces
/// of one array do. One side is then the other shifted by a constant distance.
bool have_same_nested_strides(const CopyPlan& plan) {
  std::size_t inner_reach = plan.run();
  for (std::size_t i = plan.axes().size(); i-- > 0;) {
    const Axis& axis = plan.axes()[i];
    const std::ptrdiff_t stride = axis.step[source].bytes;
    if (stride != axis.step[destination].bytes || magnitude(stride) < inner_reach) return false;
    inner_reach += (axis.extent - 1) * magnitude(stride);
  }
  return true;
}

/// Gathers or scatters: the innermost axis steps through the index list of the `indexed` side.
void copy_indexed(const CopyPlan& plan, Side indexed, const Kernels& with) {
  const Axis& inner = plan.axes().back();
  const bool gather = indexed == source;
  const IndexedRuns shape{.count = inner.extent,
                          .run = plan.run(),
                          .index_width = plan.start(indexed).indices.width,
                          .pitch = plan.start(indexed).pitch,
                          .stride = inner.step[gather ? destination : source].bytes};
  walk(plan.axes().first(plan.axes().size() - 1), plan.start(destination), plan.start(source),
       [&](const Cursor& to, const Cursor& from) {
         if (gather) {
           with.gather(to_pointer(to.address()), to_pointer(from.origin), from.indices.data, shape);
         } else {
           with.scatter(to_pointer(to.origin), to_pointer(from.address()), to.indices.data, shape);
         }
       });
}

/// Passes up to two of the innermost axes, if they have no indices, to a kernel as one plane.
void copy_planes(const CopyPlan& plan, const Kernels& with) {
  std::array<Axis, max_dimensions> axes;
  std::ranges::copy(plan.axes(), axes.begin());
  std::size_t outer = plan.axes().size();
  const auto take_plain_axis = [&] {
    if (outer == 0 || is_indexed(axes[outer - 1])) return Stride{1, 0, 0};
    const Axis& axis = axes[--outer];
    return Stride{axis.extent, axis.step[destination].bytes, axis.step[source].bytes};
  };
  const Stride inner = take_plain_axis();

  // If the source is densest along another axis, that axis joins the plane, which is transposed.
  const auto source_stride = [](const Axis& axis) {
    const std::size_t stride = magnitude(axis.step[source].bytes);
    return is_indexed(axis) || stride == 0 ? SIZE_MAX : stride;
  };
  const auto others = std::span(axes).first(outer);
  const auto densest = std::ranges::min_element(others, {}, source_stride);
  const bool transposes = densest != others.end() && plan.run() < cache_line &&
                          source_stride(*densest) < std::min(magnitude(inner.from), cache_line);
  if (transposes) std::rotate(densest, densest + 1, others.end());

  const Strided2D plane{.outer = take_plain_axis(), .inner = inner, .run = plan.run()};
  const auto kernel = transposes ? with.transpose : with.strided;
  walk(std::span(axes).first(outer), plan.start(destination), plan.start(source),
       [&](const Cursor& to, const Cursor& from) {
         kernel(to_pointer(to.address()), to_pointer(from.address()), plane);
       });
}

void copy_in_steps(const CopyPlan& plan, const Kernels& with);

/// Gathers a piece at a time into the cache, and scatters it from there.
void copy_between_lists(const CopyPlan& plan, const Kernels& with) {
  std::array<std::byte, 8 * kib> staging;
  staging[0] = {};  // or GCC warns that `with_packed` may read it
  plan.for_each_piece(staging.size(), [&](const CopyPlan& piece) {
    copy_in_steps(piece.with_packed(destination, staging.data()), with);
    copy_in_steps(piece.with_packed(source, staging.data()), with);
  });
}

void copy_in_steps(const CopyPlan& plan, const Kernels& with) {
  if (!plan.axes().empty()) {
    const auto& step = plan.axes().back().step;
    if (step[source].indices == 1 && step[destination].indices == 1 && plan.run() <= cache_line)
      return copy_between_lists(plan, with);
    if (step[source].indices + step[destination].indices == 1) {
      return copy_indexed(plan, step[source].indices == 1 ? source : destination, with);
    }
  }
  copy_planes(plan, with);
}

void move_run(std::byte* to, const std::byte* from, std::size_t bytes, const Kernels& with) {
  if (bytes == 0) return;
  if (magnitude(as_given(address_of(to) - address_of(from))) < bytes) {
    std::memmove(to, from, bytes);
  } else {
    with.contiguous(to, from, bytes);
  }
}

}  // namespace

void move_bytes(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  move_run(to, from, bytes, kernels());
}

bool may_overlap(const CopyPlan& plan) noexcept {
  if (!plan.bounds(destination).overlaps(plan.bounds(source))) return false;
  if (!have_same_nested_strides(plan) || plan.has_device_indices()) return true;
  const std::uintptr_t distance = plan.start(destination).address() - plan.start(source).address();
  return reaches(plan.axes(), plan.run(), magnitude(as_given(distance)));
}

std::unique_ptr<std::byte[]> snapshot_source(const CopyPlan& plan, const Kernels& with) {
  std::unique_ptr<std::byte[]> packed(new (std::nothrow) std::byte[plan.bytes()]);
  if (!packed) {
    throw OutOfMemory(concat("a copy whose source and destination overlap needs a temporary of ",
                             bytes_text(plan.bytes()), ". Split it, or keep the two apart"));
  }
  copy_in_steps(plan.with_packed(destination, packed.get()), with);
  return packed;
}

void copy_apart(const CopyPlan& plan) {
  plan.axes().empty() ? copy(plan) : copy_in_steps(plan, kernels());
}

void fill(const ViewDescriptor& view, std::uintptr_t value) {
  require_on_host("pad", "room", view.ptr);
  ViewDescriptor same = view;
  same.ptr = {.address = value};
  same.strides = {};
  copy(CopyPlan("pad", view, same));
}

void copy(const CopyPlan& plan, const Kernels& with) {
  if (plan.axes().empty()) {
    move_run(to_pointer(plan.start(destination).address()),
             to_pointer(plan.start(source).address()), plan.run(), with);
  } else if (may_overlap(plan)) {
    const auto packed = snapshot_source(plan, with);
    copy_in_steps(plan.with_packed(source, packed.get()), with);
  } else {
    copy_in_steps(plan, with);
  }
}

}  // namespace transom::detail
