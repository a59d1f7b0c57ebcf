#include "tool/bench/device/device.hpp"

#include <transom/error.hpp>

namespace transom::bench {
namespace {

[[noreturn]] void refuse() {
  throw InvalidArgument(
      "--memory device needs CUDA, which this transom was built without. Configure it with "
      "-DTRANSOM_WITH_CUDA=ON");
}

}  // namespace

std::vector<Pattern> device_patterns() { refuse(); }

DeviceSetting prepare_devices(const Options& /*options*/) { refuse(); }

}  // namespace transom::bench
