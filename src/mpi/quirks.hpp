/// \file
/// What differs between MPIs. docs/architecture.md lists the faults.
#pragma once

#include "core/arithmetic.hpp"
#include "mpi/handles.hpp"

#include <mpi.h>

#include <array>
#include <cstddef>
#include <string_view>

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 50000000
#define TRANSOM_MPICH_BEFORE_5
#endif

namespace transom::detail::quirks {

#ifdef MPICH_NUMVERSION
inline constexpr int mpich_release = MPICH_NUMVERSION / 10000000;
#else
inline constexpr int mpich_release = 0;
#endif

#ifdef OMPI_MAJOR_VERSION
inline constexpr int open_mpi_release = OMPI_MAJOR_VERSION;
#else
inline constexpr int open_mpi_release = 0;
#endif

/// A message of this size still leaves over TCP without waiting for its receiver. One just past the
/// limit takes up to four times as long.
inline constexpr std::size_t eager_bytes = mpich_release != 0 ? 15 * kib : 63 * kib;

/// The most separate runs to leave in one one-sided call. MPI keeps some hundred bytes for each
/// until a flush; Open MPI 5 over TCP sends each by itself, and keeps 50 KiB.
inline constexpr std::size_t most_runs = open_mpi_release >= 5 ? 32 : 4096;

/// Whether `MPI_Win_flush_local` can overlook earlier calls when the last was a small put.
inline constexpr bool local_flush_may_skip = mpich_release != 0;

/// Whether `MPI_Finalize` can hang across nodes.
inline constexpr bool finalize_may_hang = mpich_release == 4;

/// Whether Open MPI serves a window with the one-sided component of that name.
[[nodiscard]] inline bool is_by_component(MPI_Win win, std::string_view component) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  TRANSOM_MPI(MPI_Win_get_name, win, name.data(), &length);
  return std::string_view(name.data()).starts_with(component);
}

}  // namespace transom::detail::quirks
