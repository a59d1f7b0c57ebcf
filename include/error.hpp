#pragma once

#include <transom/export.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace transom {

/// One value for each class of error below. The numbers never change, and 0 is no error.
enum class ErrorCode : std::uint8_t {
  other = 1,  ///< A plain Error.
  invalid_argument,
  route_unavailable,
  invalid_state,
  out_of_memory,
  peer,
  timeout,
  check,
  mpi,
  cuda
};

/// The base of everything Transom throws. `what()` begins with "transom: ". When one rank's error
/// fails a collective, all ranks get an error of that class.
class TRANSOM_EXPORT Error : public std::runtime_error {
 public:
  /// Adds the prefix to `message`.
  explicit Error(const std::string& message) : std::runtime_error("transom: " + message) {}

  /// The code of the error's most derived class.
  [[nodiscard]] virtual ErrorCode code() const noexcept { return ErrorCode::other; }
};

/// A rank, range, shape, count or setting does not fit. The call has moved nothing.
class TRANSOM_EXPORT InvalidArgument : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::invalid_argument; }
};

/// The route that was asked for is not built, or is not available on these ranks.
class TRANSOM_EXPORT RouteUnavailable : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::route_unavailable; }
};

/// The call cannot be made now: its object is closed or moved from, MPI is not running, or this
/// thread may not enter MPI.
class TRANSOM_EXPORT InvalidState : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::invalid_state; }
};

/// There is not enough memory. Earlier allocations are untouched.
class TRANSOM_EXPORT OutOfMemory : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::out_of_memory; }
};

/// Another rank is in a different collective, is in `MPI_Finalize` or has lost its GPU, or the
/// ranks are in a deadlock.
class TRANSOM_EXPORT PeerError : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::peer; }
};

/// A wait has lasted longer than `TRANSOM_TIMEOUT` or the area's options allow. What it waited for
/// may still happen, so the memory of unfinished requests must last until the engine is gone.
class TRANSOM_EXPORT Timeout : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::timeout; }
};

/// The checked mode has found a bug in the program.
class TRANSOM_EXPORT CheckError : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::check; }
};

/// An MPI call failed. `what()` names the call and quotes MPI's own explanation.
class TRANSOM_EXPORT MpiError : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::mpi; }
};

/// A CUDA call failed, or there is no usable GPU. `what()` names the call and quotes CUDA.
class TRANSOM_EXPORT CudaError : public Error {
 public:
  using Error::Error;
  [[nodiscard]] ErrorCode code() const noexcept override { return ErrorCode::cuda; }
};

}  // namespace transom
