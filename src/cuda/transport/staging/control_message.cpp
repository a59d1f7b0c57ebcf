#include "cuda/transport/staging/control_message.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

RemoteLayout RemoteLayout::of(const RemoteBufferId& buffer, const CopyPlan& plan, Side remote) {
  const CopyPlan there = plan.with_packed(opposite(remote), nullptr);  // which may merge more axes
  RemoteLayout side{buffer, 0, there.start(remote).origin, there.run(), {}};
  for (const CopyPlan::Axis& axis : there.axes()) {
    side.dimensions.at(side.dimension_count++) = {axis.extent, axis.step[remote].bytes};
  }
  return side;
}

std::size_t RemoteLayout::bytes() const noexcept {
  std::size_t total = run;
  for (std::size_t i = 0; i < dimension_count; ++i) total *= dimensions[i].extent;
  return total;
}

std::size_t RemoteLayout::reach() const noexcept {
  std::size_t total = run;
  for (std::size_t i = 0; i < dimension_count; ++i) {
    total += (dimensions[i].extent - 1) * magnitude(dimensions[i].stride);
  }
  return total;
}

CopyPlan RemoteLayout::plan(Side remote, std::uintptr_t base,
                            const std::byte* packed) const noexcept {
  return wire::packed_plan(remote, {base + offset, base + offset + reach()},
                           std::span(dimensions).first(dimension_count), run, packed);
}

void throw_gone(int origin, const char* what) {
  throw Error(concat("a request of rank ", origin, " names ", what,
                     " that is gone. Was a view used after its buffer was dropped?"));
}

}  // namespace transom::detail::gpu
