#pragma once

#include "core/util/settings.hpp"
#include "tool/report/outputs.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace transom::bench {

/// The command-line options of `transom bench`.
struct Options {
  std::string command;  ///< The whole command line.
  std::vector<std::string> patterns;
  std::vector<std::string> skipped;
  std::vector<std::string> sizes;
  std::string max_size;
  int rounds = 9;
  std::chrono::nanoseconds time_limit = std::chrono::minutes(2);
  bool progress_thread = false;
  report::Outputs outputs;
  report::Display display;
  std::string memory = "host";
  bool local = false;
  bool gates = false;
  bool cuda_aware = false;
  bool device_pointers = false;

  // These describe the user's own case.
  bool has_own_halo = false;
  std::vector<std::string> grids;
  std::string split;
  std::size_t width = 1;
  std::size_t fields = 1;
  std::optional<std::chrono::nanoseconds> compute;

  [[nodiscard]] bool is_on_device() const { return memory == "device"; }

  /// Throws InvalidArgument unless the results can be written, and spare the trace.
  void check_outputs() const { outputs.check(detail::read_text("TRANSOM_TRACE").value_or("")); }

  /// Returns a reason if `--skip` names the variant, and otherwise nothing.
  [[nodiscard]] std::string skip_reason(std::string_view variant) const {
    return std::ranges::count(skipped, variant) > 0 ? "left out by --skip" : "";
  }
};

}  // namespace transom::bench
