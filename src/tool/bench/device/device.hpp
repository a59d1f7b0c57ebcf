/// \file
/// `transom bench --memory device`. A build without CUDA has no_device.cpp in place of the rest.
#pragma once

#include "tool/bench/harness/options.hpp"
#include "tool/bench/harness/pattern.hpp"
#include "tool/bench/harness/results.hpp"
#include "tool/bench/steps/halo_problem.hpp"

#include <transom/area/window_area.hpp>

#include <vector>

namespace transom::bench {

/// Throws InvalidArgument if the command was built without CUDA.
[[nodiscard]] std::vector<Pattern> device_patterns();

[[nodiscard]] std::unique_ptr<Workload> make_device_halo(Fixture& fixture, const HaloShape& shape);

/// Collective. Throws on every rank if these options allow no device area on top of `area`.
void try_device_area(const WindowArea& area, const Options& options);

/// Collective over all ranks. Gives each rank its nearest GPU. Throws on every rank if these
/// options allow no device area.
[[nodiscard]] DeviceEnvironment prepare_devices(const Options& options);

}  // namespace transom::bench
