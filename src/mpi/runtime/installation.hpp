/// \file
/// Whether the MPI that runs, and its launcher, are the ones that the library was built for.
#pragma once

#include <transom/export.hpp>

#include <optional>
#include <string>

namespace transom::detail {

/// As in "Open MPI 4.1.4". It needs no `MPI_Init`, and uses no handle.
[[nodiscard]] TRANSOM_EXPORT std::string mpi_name();

/// Whether that MPI is an MPICH, or a descendant, whose device is UCX.
[[nodiscard]] bool is_mpich_over_ucx();

/// Throws InvalidState if that MPI is of the other family, whose handles mean nothing here.
TRANSOM_EXPORT void require_own_mpi_family();

/// What to tell a process that was started with others, and that MPI leaves alone.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::string> launcher_mismatch();

}  // namespace transom::detail
