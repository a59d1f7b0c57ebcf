/// \file
/// Owners of MPI's handles, and the check on its return codes.
#pragma once

#include "mpi/failure.hpp"

#include <mpi.h>

#include <utility>

namespace transom::detail {

/// Throws MpiError unless `code` is success.
inline void check(int code, const char* call) {
  if (code != MPI_SUCCESS) [[unlikely]] {
    throw_mpi_error(code, call);
  }
}

/// Calls an MPI function, and throws MpiError with its name if it fails.
#define TRANSOM_MPI(function, ...) ::transom::detail::check(function(__VA_ARGS__), #function)

/// Whether a request is complete. One that is null costs no call.
[[nodiscard]] inline bool is_complete(MPI_Request& request) {
  int done = 1;
  if (request != MPI_REQUEST_NULL) TRANSOM_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

/// Owns one handle. `Kind` gives its type, its null value and how it is freed.
template <class Kind>
class Handle {
 public:
  using Raw = decltype(Kind::null());

  Handle() = default;
  Handle(Handle&& other) noexcept : raw_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    Handle old(std::move(other));
    std::swap(raw_, old.raw_);
    return *this;
  }
  ~Handle() {
    if (*this) Kind::free(raw_);
  }

  explicit operator bool() const noexcept { return raw_ != Kind::null(); }
  [[nodiscard]] Raw get() const noexcept { return raw_; }

  /// Where an MPI call may store a new handle. This one must be empty.
  [[nodiscard]] Raw* out() noexcept { return &raw_; }

  /// Gives the handle up without freeing it.
  Raw release() noexcept { return std::exchange(raw_, Kind::null()); }

 private:
  Raw raw_ = Kind::null();
};

struct CommKind {
  static MPI_Comm null() noexcept { return MPI_COMM_NULL; }
  static void free(MPI_Comm& comm) noexcept;
};

struct DatatypeKind {
  static MPI_Datatype null() noexcept { return MPI_DATATYPE_NULL; }
  static void free(MPI_Datatype& type) noexcept;
};

struct GroupKind {
  static MPI_Group null() noexcept { return MPI_GROUP_NULL; }
  static void free(MPI_Group& group) noexcept;
};

struct WinKind {
  static MPI_Win null() noexcept { return MPI_WIN_NULL; }
  static void free(MPI_Win& win) noexcept;
};

/// A lock-all epoch on a window that something else owns.
struct EpochKind {
  static MPI_Win null() noexcept { return MPI_WIN_NULL; }
  static void free(MPI_Win& win) noexcept;
};

using Comm = Handle<CommKind>;
using Datatype = Handle<DatatypeKind>;
using Group = Handle<GroupKind>;
using Epoch = Handle<EpochKind>;

/// Freeing one is collective. So a Win belongs only to objects that all ranks destroy together.
using Win = Handle<WinKind>;

/// Starts a lock-all epoch, which must end before the window is freed.
[[nodiscard]] Epoch lock_all(MPI_Win win);

}  // namespace transom::detail
