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

std::unique_ptr<Workload> make_device_halo(Stage& /*stage*/, const HaloShape& /*shape*/) {
  refuse();
}

void try_device_area(const WindowArea& /*area*/, const Options& /*options*/) { refuse(); }

DeviceSetting prepare_devices(const Options& /*options*/) { refuse(); }

}  // namespace transom::bench
