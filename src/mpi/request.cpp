#include "mpi/routes/transport.hpp"

#include <transom/dma/request.hpp>

#include <atomic>

namespace transom {

// A copy by loads and stores has no channel. It is complete once the stores have left the core,
// which the fences here wait for.

bool Request::test() const {
  if (channel_ && !channel_->test(rank_, ticket_)) return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return true;
}

void Request::wait() const {
  if (channel_) channel_->wait(rank_, ticket_);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Request::wait_source() const {
  if (channel_) channel_->wait_source(rank_, ticket_);
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace transom
