/// \file
/// Handling of an MPI failure on a single rank. That rank's requests may be half issued and the
/// others cannot be told, so all its later calls throw, and any step that needs them ends the job.
#pragma once

#include <transom/error.hpp>
#include <transom/export.hpp>

#include <atomic>
#include <exception>
#include <string>
#include <string_view>

namespace transom::detail {

/// "MPI_Put failed: " and MPI's own explanation.
[[nodiscard]] std::string describe_failure(int code, const char* call);

/// Throws MpiError, and records the failure unless this thread is in a NonFatalMpiScope.
[[noreturn]] TRANSOM_EXPORT void throw_mpi_error(int code, const char* call);

/// Marks a scope in which a failed MPI call leaves nothing half done, so that the rank can go on.
class TRANSOM_EXPORT NonFatalMpiScope {
 public:
  NonFatalMpiScope() noexcept;
  NonFatalMpiScope(const NonFatalMpiScope&) = delete;
  NonFatalMpiScope& operator=(const NonFatalMpiScope&) = delete;
  ~NonFatalMpiScope();
};

/// The first failure that was recorded, or null.
TRANSOM_EXPORT extern std::atomic<const std::string*> mpi_failure;

void remember_failure(std::string_view cause);
[[noreturn]] TRANSOM_EXPORT void throw_earlier_failure();

inline void require_working_mpi() {
  if (mpi_failure.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
    throw_earlier_failure();
  }
}

/// Runs a step that a Timeout would leave half done, which then counts as a failure of MPI.
template <class Step>
void or_fail_permanently(Step&& step) {
  try {
    step();
  } catch (const Timeout& error) {
    remember_failure(error.what());
    throw;
  }
}

/// Whether an engine can still wait for its requests after that error.
[[nodiscard]] inline bool leaves_requests_sound(const Error& error) noexcept {
  return dynamic_cast<const Timeout*>(&error) == nullptr && mpi_failure == nullptr;
}

/// Prints "ending the job, as <why>: <cause>", and aborts all ranks.
[[noreturn]] TRANSOM_EXPORT void end_job(std::string_view why, std::string_view cause) noexcept;

/// Runs a step that can neither be left half done nor be undone.
template <class Step>
auto or_end_job(const char* why, Step&& step) noexcept {
  try {
    return step();
  } catch (const std::exception& error) {
    end_job(why, error.what());
  }
}

}  // namespace transom::detail
