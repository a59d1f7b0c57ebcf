/// \file
/// Whether the MPI that runs, and its launcher, are the ones that the library was built for.
#pragma once

#include <transom/export.hpp>

#include <optional>
#include <string>

namespace transom::detail {

/// Returns a name such as "Open MPI 4.1.4". It needs no `MPI_Init`, and uses no handle.
[[nodiscard]] TRANSOM_EXPORT std::string mpi_name();

/// Whether the running MPI is MPICH, or a derivative, on the UCX device.
[[nodiscard]] bool is_mpich_over_ucx();

/// Throws InvalidState if the running MPI is of another family than the headers, as handles differ.
TRANSOM_EXPORT void require_own_mpi_family();

/// Returns a message if the launcher started several processes, but MPI sees only this one.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::string> launcher_mismatch();

}  // namespace transom::detail
