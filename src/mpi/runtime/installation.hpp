/// \file
/// Whether the MPI that runs, and its launcher, are the ones that the library was built for.
#pragma once

#include <optional>
#include <string>

namespace transom::detail {

/// As in "Open MPI 4.1.4". It needs no `MPI_Init`, and uses no handle.
[[nodiscard]] std::string mpi_name();

/// Whether that MPI is an MPICH, or a descendant, whose device is UCX.
[[nodiscard]] bool is_mpich_over_ucx();

/// Throws InvalidState if that MPI is of the other family, whose handles mean nothing here.
void require_own_mpi_family();

/// What to tell a process that was started with others, and that MPI leaves alone.
[[nodiscard]] std::optional<std::string> launcher_mismatch();

}  // namespace transom::detail
