#include "mpi/comm/packed_error.hpp"

#include "core/util/text.hpp"

#include <new>
#include <string>

namespace transom::detail {

PackedError::PackedError(const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    store(error.code(), without_prefix(error.what()));
  } catch (const std::bad_alloc&) {
    store(ErrorCode::out_of_memory, "the heap is exhausted");
  } catch (const std::exception& error) {
    store(ErrorCode::other, error.what());
  } catch (...) {
    store(ErrorCode::other, "an exception that is no std::exception was thrown");
  }
}

void PackedError::store(ErrorCode code, std::string_view text) noexcept {
  code_ = code;
  text.copy(text_.data(), text_.size() - 1);
}

void PackedError::raise(int rank) const {
  constexpr std::string_view origin = "on rank ";
  const std::string text = text_.data();
  const std::string message = text.starts_with(origin) ? text : concat(origin, rank, ": ", text);
  switch (code_) {
    case ErrorCode::invalid_argument: throw InvalidArgument(message);
    case ErrorCode::route_unavailable: throw RouteUnavailable(message);
    case ErrorCode::invalid_state: throw InvalidState(message);
    case ErrorCode::out_of_memory: throw OutOfMemory(message);
    case ErrorCode::peer: throw PeerError(message);
    case ErrorCode::timeout: throw Timeout(message);
    case ErrorCode::check: throw CheckError(message);
    case ErrorCode::mpi: throw MpiError(message);
    case ErrorCode::cuda: throw CudaError(message);
    case ErrorCode::other: break;
  }
  throw Error(message);
}

}  // namespace transom::detail
