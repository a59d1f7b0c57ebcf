/// \file
/// `transom bench --memory device`. Without CUDA, absent.cpp stands in for this folder.
#pragma once

#include "tool/bench/options.hpp"
#include "tool/bench/pattern.hpp"

#include <string>
#include <vector>

namespace transom::bench {

/// Throws InvalidArgument if the command was built without CUDA.
[[nodiscard]] std::vector<Pattern> device_patterns();

/// Collective over all ranks. Gives each its nearest GPU, and returns the name of this one's.
/// Throws on every rank if a device area cannot be had with these options.
[[nodiscard]] std::string prepare_devices(const Options& options);

}  // namespace transom::bench
