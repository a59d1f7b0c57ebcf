#include "mpi/runtime/mpi_call.hpp"

namespace transom::detail {

constinit thread_local unsigned MpiCall::depth_ = 0;
std::atomic<bool> MpiCall::is_serialized_ = false;

std::unique_lock<std::mutex> MpiCall::take_turn() noexcept {
  static std::mutex turns;
  return std::unique_lock(turns);
}

}  // namespace transom::detail
