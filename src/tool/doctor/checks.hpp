/// \file
/// The doctor's checks, which are collective. Those on GPUs are in device.cpp or no_device.cpp.
#pragma once

#include "tool/doctor/doctor_report.hpp"

#include <transom/mpi.hpp>

#include <functional>

namespace transom::doctor {

/// Checks copies with one kind of memory, and on the host also every atomic operation. `run` throws
/// Error on a rank that received wrong data.
struct CopyCheck {
  std::string memory;
  std::function<void(WindowArea&)> run;
};

/// The doctor's areas have no timeout, because its watchdog limits the time.
inline constexpr std::chrono::seconds no_timeout(0);

/// Returns the options for an area that the checks can run on.
[[nodiscard]] WindowAreaOptions check_area_options(std::optional<Route> route);
[[nodiscard]] std::vector<CopyCheck> host_checks();

/// Gives each rank its nearest GPU. Returns no checks if some rank has no GPU.
[[nodiscard]] std::vector<CopyCheck> device_checks();

/// Returns the names of the GPUs that this rank sees. Not collective. Throws CudaError if none.
[[nodiscard]] std::vector<std::string> list_gpus();

/// Times a put from rank 0 to `target`, while `target` makes no calls.
[[nodiscard]] BusyTarget check_busy_target(WindowArea& area, int target);

}  // namespace transom::doctor
