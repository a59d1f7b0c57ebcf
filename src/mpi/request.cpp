#include "mpi/routes/roster.hpp"

#include <transom/dma/request.hpp>

#include <atomic>

namespace transom {
namespace {

std::shared_ptr<detail::Channel> channel_of(std::uint64_t serial) {
  return serial != 0 ? detail::Roster::find(serial) : nullptr;
}

}  // namespace

// A copy by loads and stores has no channel. It is complete once the stores have left the core,
// which the fences here wait for.

bool Request::test() const {
  if (const auto channel = channel_of(channel_)) {
    if (!channel->test(rank_, ticket_)) return false;
    channel->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return true;
}

void Request::wait() const {
  if (const auto channel = channel_of(channel_)) {
    channel->wait(rank_, ticket_);
    channel->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Request::wait_source() const {
  if (const auto channel = channel_of(channel_)) {
    channel->wait_source(rank_, ticket_);
    channel->report_refusal();
  }
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace transom
