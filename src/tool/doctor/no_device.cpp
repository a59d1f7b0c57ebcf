#include "tool/doctor/checks.hpp"

namespace transom::doctor {

std::vector<std::string> list_gpus() {
  throw CudaError("this transom was built without CUDA. Configure it with -DTRANSOM_WITH_CUDA=ON");
}

std::vector<CopyCheck> device_checks() { return {}; }

}  // namespace transom::doctor
