#include "c/collective.hpp"

#include "mpi/area/area_impl.hpp"

namespace transom::detail::c {
namespace {

constexpr CallName refused_call{"a collective with invalid arguments"};
const CallNames of_c{refused_call};

}  // namespace

void withdraw(const WindowArea& area) noexcept {
  try {
    AreaContext& context = Access::inside(area)->context(refused_call.text());
    if (context.team.spans_nodes()) context.team.require_mpi(refused_call.text());
    context.collectives.barrier(refused_call);
  } catch (const std::exception&) {
    // The caller reports its own error, which says more than that the others are in another call.
  }
}

}  // namespace transom::detail::c
