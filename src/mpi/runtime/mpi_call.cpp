#include "mpi/runtime/mpi_call.hpp"

namespace transom::detail {

constinit thread_local unsigned MpiCall::depth_ = 0;
std::atomic<bool> MpiCall::is_serialized_ = false;

std::mutex* MpiCall::lock_mpi() noexcept {
  static std::mutex mutex;
  mutex.lock();
  return &mutex;
}

}  // namespace transom::detail
