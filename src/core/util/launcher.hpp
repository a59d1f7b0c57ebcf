#pragma once

#include <transom/export.hpp>

#include <optional>

namespace transom::detail {

/// What the launcher of an MPI job has told this process, before and apart from any MPI.
struct Launch {
  const char* launcher;
  int rank;
  int ranks;
};

[[nodiscard]] TRANSOM_EXPORT std::optional<Launch> find_launch();

/// Whether this process should speak for all, where MPI cannot say.
[[nodiscard]] inline bool is_first_process() {
  const auto launch = find_launch();
  return !launch || launch->rank == 0;
}

}  // namespace transom::detail
