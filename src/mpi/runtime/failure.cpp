#include "mpi/runtime/failure.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

namespace transom::detail {
namespace {

thread_local int non_fatal_scopes = 0;

}  // namespace

std::atomic<const std::string*> mpi_failure = nullptr;

std::string describe_failure(int code, const char* call) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  if (MPI_Error_string(code, text.data(), &length) != MPI_SUCCESS) {
    return concat(call, " failed with code ", code);
  }
  return concat(call, " failed: ", text.data());
}

void remember_failure(std::string_view cause) {
  auto kept = std::make_unique<const std::string>(without_prefix(cause));
  const std::string* none = nullptr;
  if (mpi_failure.compare_exchange_strong(none, kept.get())) static_cast<void>(kept.release());
}

void throw_mpi_error(int code, const char* call) {
  const std::string text = describe_failure(code, call);
  if (non_fatal_scopes == 0) remember_failure(text);
  throw MpiError(text);
}

NonFatalMpiScope::NonFatalMpiScope() noexcept { ++non_fatal_scopes; }

NonFatalMpiScope::~NonFatalMpiScope() { --non_fatal_scopes; }

void throw_earlier_failure() {
  throw MpiError(concat("this rank cannot go on, as ", *mpi_failure.load()));
}

void end_job(std::string_view why, std::string_view cause) noexcept {
  warn(concat("ending the job, as ", why, ": ", without_prefix(cause)));
  trace::flush();
  // MPICH's launcher may end the job before it has passed the message on.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace transom::detail
