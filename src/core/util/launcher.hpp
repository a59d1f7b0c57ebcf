#pragma once

#include <transom/export.hpp>

#include <optional>

namespace transom::detail {

/// What the job's launcher has put in this process's environment. Reading it needs no MPI.
struct Launch {
  const char* launcher;
  int rank;
  int ranks;
};

[[nodiscard]] TRANSOM_EXPORT std::optional<Launch> find_launch();

/// Whether this process should print for the whole job, in places where MPI cannot be asked.
[[nodiscard]] inline bool is_first_process() {
  const auto launch = find_launch();
  return !launch || launch->rank == 0;
}

}  // namespace transom::detail
