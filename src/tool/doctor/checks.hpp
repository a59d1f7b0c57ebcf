/// \file
/// What the doctor tries out on the host. All is collective.
#pragma once

#include "tool/doctor/doctor_report.hpp"

#include <transom/mpi.hpp>

#include <functional>

namespace transom::doctor {

/// Patterned copies with one kind of memory, and on the host every atomic operation. It throws
/// Error on a rank that got wrong data.
struct CopyCheck {
  std::string memory;
  std::function<void(WindowArea&)> run;
};

/// For every area of the doctor's, as it has a time limit of its own.
inline constexpr std::chrono::seconds no_timeout(0);

/// What those need of an area.
[[nodiscard]] WindowAreaOptions check_area_options(std::optional<Route> route);
[[nodiscard]] std::vector<CopyCheck> host_checks();

/// Gives each rank its nearest GPU. Returns no checks if some rank has no GPU.
[[nodiscard]] std::vector<CopyCheck> device_checks();

/// Returns the names of the GPUs that this rank sees. Not collective. Throws CudaError if none.
[[nodiscard]] std::vector<std::string> list_gpus();

/// Rank 0 puts to `target` while that makes no call.
[[nodiscard]] BusyTarget check_busy_target(WindowArea& area, int target);

}  // namespace transom::doctor
