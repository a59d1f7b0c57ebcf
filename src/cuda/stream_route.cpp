// The one file that knows every stream route.
#include "cuda/stream_route.hpp"

#include "cuda/works.hpp"

#ifdef TRANSOM_HAS_NCCL
#include "cuda/nccl/ferry.hpp"
#endif

namespace transom::detail::gpu {

std::unique_ptr<StreamRoute> make_stream_route(
    [[maybe_unused]] Works& works, [[maybe_unused]] const DeviceWindowAreaOptions& options) {
#ifdef TRANSOM_HAS_NCCL
  if (works.fabric.requested_route() == Route::nccl) {
    return std::make_unique<nccl::Ferry>(works, options);
  }
#endif
  return nullptr;
}

}  // namespace transom::detail::gpu
