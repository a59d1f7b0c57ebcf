/// \file
/// What differs between MPIs. docs/architecture.md lists the faults.
///
/// A program may run with another release than it was built with, so only the family comes from
/// the headers. A library that is not known here is taken to have the faults of all.
#pragma once

#include "core/util/arithmetic.hpp"

#include <transom/export.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace transom::detail::quirks {

enum class Family : std::uint8_t { open_mpi, mpich, other };

#if defined(OPEN_MPI)
inline constexpr Family family_of_headers = Family::open_mpi;
#elif defined(MPICH_NUMVERSION)
inline constexpr Family family_of_headers = Family::mpich;
#else
inline constexpr Family family_of_headers = Family::other;
#endif

/// Whether `MPI_Test` may poll the network for a request that is complete. `MPI_Testany` does not,
/// but Open MPI's in turn does not look again after its poll.
inline constexpr bool test_always_polls = family_of_headers == Family::mpich;

/// The most that `eager_bytes` returns.
inline constexpr std::size_t most_eager_bytes = 63 * kib;

/// An MPI, and its major release.
struct TRANSOM_EXPORT Library {
  /// Parses what `mpi_name` returns.
  [[nodiscard]] static Library named(std::string_view name);

  /// The one that this process runs with.
  [[nodiscard]] static const Library& running();

  [[nodiscard]] bool is(Family kind, int major) const noexcept {
    return family == kind && release == major;
  }
  [[nodiscard]] bool is_known() const noexcept {
    return family != Family::other && (release == 4 || release == 5);
  }

  /// Whether `MPI_Finalize` can hang across nodes.
  [[nodiscard]] bool may_hang_in_finalize() const noexcept {
    return is(Family::mpich, 4) || !is_known();
  }

  Family family = Family::other;
  int release = 0;
};

/// A message of this size still leaves over TCP without waiting for its receiver. One just past the
/// limit takes up to four times as long.
[[nodiscard]] TRANSOM_EXPORT std::size_t eager_bytes();

/// Whether every atomic on a window from `MPI_Win_create` is an active message, which the owner of
/// the memory executes inside an MPI call. MPICH 4 over UCX has no other kind, even within a node.
[[nodiscard]] bool executes_atomics_in_owners_calls();

/// What the faults of a window depend on, besides the library.
struct Setting {
  std::string_view window_name;  ///< Open MPI begins it with the name of the one-sided component.
  bool shares_node;              ///< Whether the window has another rank on this node.
  bool is_thread_multiple;
};

struct TRANSOM_EXPORT WindowFaults {
  WindowFaults() = default;
  WindowFaults(const Library& library, const Setting& setting);

  /// Calls can crash if several threads make them.
  bool is_unsafe_for_threads = false;

  /// Atomics can crash or hang.
  bool has_unsafe_atomics = false;

  /// Runs of up to 32 integers are compared as signed, and lose bitwise operations on 8 bytes.
  /// Longer runs are not atomic with compare-and-swap.
  bool botches_integers = false;

  /// After a get or a long put, `MPI_Win_flush_local` can return too early, or never.
  bool has_unsafe_local_flush = false;

  /// A one-sided call can itself block until its target enters MPI.
  bool has_blocking_calls = false;

  /// The most separate runs to leave in one call. MPI keeps some hundred bytes for each until a
  /// flush; Open MPI 5's `rdma` over TCP sends each by itself, and keeps 50 KiB.
  std::size_t most_runs = 4096;
};

}  // namespace transom::detail::quirks
