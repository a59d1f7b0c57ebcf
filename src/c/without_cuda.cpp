#include "c/device.hpp"

namespace transom::detail::c {
namespace {

constexpr const char* no_cuda =
    "this Transom was built without CUDA. Build it with TRANSOM_WITH_CUDA=ON";

}  // namespace

void require_cuda() { throw CudaError(no_cuda); }

std::unique_ptr<DeviceArea> make_device_area(const WindowArea& /*host*/,
                                             const transom_device_area_options& /*options*/,
                                             ArgumentChecks& /*checks*/) {
  throw CudaError(no_cuda);
}

int choose_device(MPI_Comm /*comm*/) { throw CudaError(no_cuda); }

}  // namespace transom::detail::c

int transom_has_cuda() { return 0; }
