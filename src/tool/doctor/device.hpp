/// \file
/// What the doctor needs CUDA for. Without it, no_device.cpp stands in for device.cpp.
#pragma once

#include "tool/doctor/checks.hpp"

namespace transom::doctor {

/// The names of those that this rank sees. Throws CudaError if there are none.
[[nodiscard]] std::vector<std::string> list_gpus();

/// Collective. Gives each rank its nearest GPU; if some rank has none, there is nothing to try.
[[nodiscard]] std::vector<CopyCheck> device_checks();

}  // namespace transom::doctor
