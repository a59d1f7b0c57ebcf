/// \file
/// `transom bench --memory device`. Without CUDA, absent.cpp stands in for this folder.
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

/// Collective. Throws on every rank if no device area can be had on it with these options.
void try_device_area(const WindowArea& area, const Options& options);

/// Collective over all ranks. Gives each its nearest GPU.
/// Throws on every rank if a device area cannot be had with these options.
[[nodiscard]] DeviceEnvironment prepare_devices(const Options& options);

}  // namespace transom::bench
