/// \file
/// Owners of MPI's handles, and the check on its return codes.
#pragma once

#include "core/util/handle.hpp"
#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/mpi_call.hpp"
#include "mpi/runtime/quirks.hpp"

#include <transom/export.hpp>

#include <mpi.h>

namespace transom::detail {

/// Throws MpiError unless `code` is success.
inline void check(int code, const char* call) {
  if (code != MPI_SUCCESS) [[unlikely]] {
    throw_mpi_error(code, call);
  }
}

/// Calls an MPI function, and throws MpiError with its name if it fails.
#define TRANSOM_MPI(function, ...) \
  ::transom::detail::check((::transom::detail::MpiCall(), function(__VA_ARGS__)), #function)

/// Tests a request, and polls the network only if it is not complete yet.
[[nodiscard, gnu::always_inline]] inline bool test_request(MPI_Request& request,
                                                           MPI_Status* status) {
  int done = 0;
  if constexpr (quirks::test_always_polls) {
    int index = 0;
    TRANSOM_MPI(MPI_Testany, 1, &request, &index, &done, status);
  } else {
    TRANSOM_MPI(MPI_Test, &request, &done, status);
  }
  return done != 0;
}

/// A null request is complete, and costs no MPI call.
[[nodiscard]] inline bool is_complete(MPI_Request& request) {
  return request == MPI_REQUEST_NULL || test_request(request, MPI_STATUS_IGNORE);
}

struct TRANSOM_EXPORT CommKind {
  static MPI_Comm null() noexcept { return MPI_COMM_NULL; }
  static void free(MPI_Comm& comm) noexcept;
};

struct TRANSOM_EXPORT DatatypeKind {
  static MPI_Datatype null() noexcept { return MPI_DATATYPE_NULL; }
  static void free(MPI_Datatype& type) noexcept;
};

struct GroupKind {
  static MPI_Group null() noexcept { return MPI_GROUP_NULL; }
  static void free(MPI_Group& group) noexcept;
};

struct InfoKind {
  static MPI_Info null() noexcept { return MPI_INFO_NULL; }
  static void free(MPI_Info& info) noexcept;
};

struct TRANSOM_EXPORT WinKind {
  static MPI_Win null() noexcept { return MPI_WIN_NULL; }
  static void free(MPI_Win& win) noexcept;
};

/// A lock-all epoch. It does not own its window.
struct TRANSOM_EXPORT EpochKind {
  static MPI_Win null() noexcept { return MPI_WIN_NULL; }
  static void free(MPI_Win& win) noexcept;
};

using Comm = Handle<CommKind>;
using Datatype = Handle<DatatypeKind>;
using Group = Handle<GroupKind>;
using Info = Handle<InfoKind>;
using Epoch = Handle<EpochKind>;

/// Freeing a window is collective, so only objects that all ranks destroy together may own one.
using Win = Handle<WinKind>;

/// For a window on which every atomic is of one 64-bit word, and one operation or a read. Without
/// these hints MPICH and Open MPI do not use the network card's atomics.
[[nodiscard]] Info hints_for_network_atomics();

/// Starts a lock-all epoch, which must end before the window is freed.
[[nodiscard]] TRANSOM_EXPORT Epoch lock_all(MPI_Win win);

/// Throws MpiError unless the window has the unified memory model, as buffers are read and written
/// in place while MPI accesses them.
void require_unified_model(MPI_Win win);

}  // namespace transom::detail
