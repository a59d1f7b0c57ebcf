/// \file
/// A network as slow as the MPI standard allows, for the PMPI layer. Shared memory carries out a
/// one-sided call at once, and so hides a missing flush; this holds calls back and reorders them.
///
///     TEST_DELAY=1        turns it on, under `TEST_SEED`
///     TEST_DROP_FLUSH=1   ignores `MPI_Win_flush`, as if the library had forgotten to call it
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <span>

namespace transom::test::delay {

/// A one-sided call that has been made, and not carried out.
struct Call {
  enum class Kind : std::uint8_t { put, get, accumulate, fetching_atomic };

  Kind kind;
  int rank;
  MPI_Win win;
  MPI_Datatype target_type;
  std::span<const std::byte> source;  ///< Not read until the call is complete locally.
  std::function<int(const void* source, MPI_Datatype target_type)> carry_out;
};

inline constexpr int all_ranks = -1;

/// Carries the call out, now or at any time up to its flush.
int submit(Call call);

/// Takes the sources of held calls, and carries out those that return data.
void before_local_flush(int rank, MPI_Win win);

/// Carries out the held calls, in any order but that of atomics among themselves.
void before_flush(int rank, MPI_Win win);

[[nodiscard]] bool drops_flushes();

}  // namespace transom::test::delay
