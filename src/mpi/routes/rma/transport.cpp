#include "mpi/routes/rma/transport.hpp"

#include "mpi/routes/rma/channel.hpp"

namespace transom::detail::rma {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  auto channel = std::make_shared<Channel>(shared_from_this());
  const std::scoped_lock lock(mutex_);
  std::erase_if(channels_, [](const auto& known) { return known.expired(); });
  channels_.push_back(channel);
  return channel;
}

void Transport::settle() {
  // A channel sets `loose_puts_` before it stops being busy, so one of the two is always seen.
  const bool busy = busy_channels_ != 0;
  if (!loose_puts_.exchange(false) && !busy) return;
  pool_.for_each_window(
      [](const Window& window) { TRANSOM_MPI(MPI_Win_flush_all, window.handle()); });
  ++settles_;
}

void Transport::synchronize() {
  if (!team_.may_enter_mpi()) return;  // in the unified model, the caller's own acquire will do
  pool_.for_each_window([](const Window& window) { TRANSOM_MPI(MPI_Win_sync, window.handle()); });
}

void Transport::drain() {
  const std::scoped_lock lock(mutex_);
  for (const auto& known : channels_) {
    if (const auto channel = known.lock()) channel->flush();
  }
  adopted_.clear();
  settle();
}

void Transport::adopt(std::shared_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  adopted_.push_back(std::move(channel));
}

}  // namespace transom::detail::rma
