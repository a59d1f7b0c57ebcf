#pragma once

#include <stdexcept>
#include <string>

namespace transom {

/// The base of everything Transom throws. `what()` begins with "transom: ".
class Error : public std::runtime_error {
 public:
  /// `message` comes without that prefix.
  explicit Error(const std::string& message) : std::runtime_error("transom: " + message) {}
};

/// A rank, range, shape, count or setting does not fit. The call has moved nothing.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The route that was asked for is not in this build, or cannot be had on these ranks. Another may.
class RouteUnavailable : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// The call cannot be made now: its object is closed or moved from, MPI is not running, or this
/// thread may not enter MPI.
class InvalidState : public Error {
 public:
  using Error::Error;
};

/// The memory asked for cannot be had. What was allocated before is untouched.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Another rank entered a different collective, has left for `MPI_Finalize` or has lost its GPU;
/// or the ranks are in a deadlock.
class PeerError : public Error {
 public:
  using Error::Error;
};

/// A wait has lasted longer than `TRANSOM_TIMEOUT` or the area's options allow. What it waited for
/// may still happen, so the memory of unfinished requests must last until the engine is gone.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// The checked mode has found a fault in the program.
class CheckError : public Error {
 public:
  using Error::Error;
};

/// An MPI call failed. `what()` names the call and quotes MPI's own explanation.
class MpiError : public Error {
 public:
  using Error::Error;
};

/// A CUDA call failed, or there is no usable GPU. `what()` names the call and quotes CUDA.
class CudaError : public Error {
 public:
  using Error::Error;
};

}  // namespace transom
