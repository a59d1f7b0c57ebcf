#include "mpi/runtime/mpi_call.hpp"

namespace transom::detail {

constinit thread_local unsigned MpiCall::depth_ = 0;
std::atomic<bool> MpiCall::is_serialized_ = false;

std::unique_lock<std::mutex> MpiCall::lock_mpi() noexcept {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

}  // namespace transom::detail
