#include "tool/bench/device/device.hpp"

#include <transom/error.hpp>

namespace transom::bench {
namespace {

[[noreturn]] void throw_no_cuda() {
  throw InvalidArgument(
      "--memory device needs CUDA, which this transom was built without. Configure it with "
      "-DTRANSOM_WITH_CUDA=ON");
}

}  // namespace

std::vector<Pattern> device_patterns() { throw_no_cuda(); }

std::unique_ptr<Workload> make_device_halo(Fixture& /*fixture*/, const HaloShape& /*shape*/) {
  throw_no_cuda();
}

void try_device_area(const WindowArea& /*area*/, const Options& /*options*/) { throw_no_cuda(); }

DeviceEnvironment prepare_devices(const Options& /*options*/) { throw_no_cuda(); }

}  // namespace transom::bench
