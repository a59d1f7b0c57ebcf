// This is the only file that knows every StreamTransport.

#include "cuda/transport/device_context.hpp"
#include "cuda/transport/transport.hpp"

#ifdef TRANSOM_HAS_NCCL
#include "cuda/transport/nccl/transport.hpp"
#endif

namespace transom::detail::gpu {

std::unique_ptr<StreamTransport> make_stream_transport(
    [[maybe_unused]] DeviceContext& context,
    [[maybe_unused]] const DeviceWindowAreaOptions& options) {
#ifdef TRANSOM_HAS_NCCL
  if (context.host.requested_route() == Route::nccl) {
    return std::make_unique<nccl::NcclTransport>(context, options);
  }
#endif
  return nullptr;
}

}  // namespace transom::detail::gpu
