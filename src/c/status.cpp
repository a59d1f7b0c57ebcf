#include "c/status.hpp"

#include "mpi/area/registry.hpp"
#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/wait.hpp"

#include <transom/version.hpp>

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

namespace transom::detail::c {
namespace {

static_assert(static_cast<int>(ErrorCode::other) == TRANSOM_ERROR_OTHER &&
              static_cast<int>(ErrorCode::cuda) == TRANSOM_ERROR_CUDA);

thread_local std::string message_storage;
thread_local const char* latest_message = "";

transom_status record(ErrorCode code, const char* text) noexcept {
  try {
    message_storage = concat("transom: ", without_prefix(text));
    latest_message = message_storage.c_str();
  } catch (const std::bad_alloc&) {
    latest_message = "transom: the heap is exhausted";
  }
  return static_cast<transom_status>(code);
}

}  // namespace

bool is_mpi_running() noexcept {
  int initialized = 0;
  int finalized = 0;
  return MPI_Initialized(&initialized) == MPI_SUCCESS && MPI_Finalized(&finalized) == MPI_SUCCESS &&
         initialized != 0 && finalized == 0;
}

transom_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return record(ErrorCode::out_of_memory, "the heap is exhausted");
  } catch (const std::exception& error) {
    return record(ErrorCode::other, error.what());
  } catch (...) {
    return record(ErrorCode::other, "an exception that is no std::exception was thrown");
  }
}

void throw_null(const char* what) {
  throw InvalidArgument(concat("a null pointer was given as ", what));
}

void throw_no_enumerator(int value, const char* name) {
  throw InvalidArgument(concat(value, " is no ", name));
}

void throw_axis_count(int dimensions, int least, int most, const char* what) {
  throw InvalidArgument(concat(what, " has ", least, " to ", most, " axes, not ", dimensions));
}

}  // namespace transom::detail::c

const char* transom_error_message() { return transom::detail::c::latest_message; }

void transom_or_abort(transom_status status) {
  using namespace transom::detail;
  if (status == TRANSOM_SUCCESS) return;
  std::fflush(nullptr);
  if (c::is_mpi_running()) end_job("a call has failed", c::latest_message);
  warn(without_prefix(c::latest_message));
  std::_Exit(EXIT_FAILURE);
}

const char* transom_version() { return transom::version.data(); }

void transom_set_interrupt(int (*is_interrupted)()) {
  transom::detail::interrupt_check = is_interrupted;
}

void transom_prepare_finalize() { transom::detail::Registry::instance().stop_threads(); }

#ifdef MPICH_NUMVERSION
/// As in registry.cpp, whose library comes after MPI in a program that links only this one.
extern "C" [[gnu::weak]] TRANSOM_EXPORT int MPI_Finalize() {
  transom_prepare_finalize();
  const auto next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "MPI_Finalize"));
  return next != nullptr ? next() : PMPI_Finalize();
}
#endif
