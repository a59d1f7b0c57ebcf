#include "mpi/handles.hpp"

#include "core/text.hpp"

#include <transom/error.hpp>

#include <array>

namespace transom::detail {
namespace {

void warn_if_failed(int code, const char* call) noexcept {
  if (code != MPI_SUCCESS) warn(describe_failure(code, call));
}

}  // namespace

std::string describe_failure(int code, const char* call) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  if (MPI_Error_string(code, text.data(), &length) != MPI_SUCCESS) {
    return concat(call, " failed with code ", code);
  }
  return concat(call, " failed: ", text.data());
}

void throw_mpi_error(int code, const char* call) { throw MpiError(describe_failure(code, call)); }

void CommKind::free(MPI_Comm& comm) noexcept {
  warn_if_failed(MPI_Comm_free(&comm), "MPI_Comm_free");
}

void DatatypeKind::free(MPI_Datatype& type) noexcept {
  warn_if_failed(MPI_Type_free(&type), "MPI_Type_free");
}

void WinKind::free(MPI_Win& win) noexcept { warn_if_failed(MPI_Win_free(&win), "MPI_Win_free"); }

void EpochKind::free(MPI_Win& win) noexcept {
  warn_if_failed(MPI_Win_unlock_all(win), "MPI_Win_unlock_all");
}

Epoch lock_all(MPI_Win win) {
  TRANSOM_MPI(MPI_Win_lock_all, MPI_MODE_NOCHECK, win);
  Epoch epoch;
  *epoch.out() = win;
  return epoch;
}

}  // namespace transom::detail
