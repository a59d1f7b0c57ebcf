// The one file that knows every stream route.
#include "cuda/transport/transport.hpp"

#include "cuda/transport/device_context.hpp"

#ifdef TRANSOM_HAS_NCCL
#include "cuda/transport/nccl/transport.hpp"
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
