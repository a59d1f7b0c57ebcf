#include "mpi/transport/rma/transport.hpp"

#include "mpi/transport/rma/channel.hpp"

namespace transom::detail::rma {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  return std::make_shared<Channel>(shared_from_this());
}

void Transport::quiet() {
  if (revocable) revocable->quiet();

  // A channel sets `has_orphaned_puts` before it stops being busy, so this sees one of the two.
  const bool busy = busy_channels != 0;
  if (has_orphaned_puts.exchange(false) || busy) {
    std::vector<Window::WeakRef> windows;  // a copy, as progress needs the pool during a flush
    pool.for_each_window([&](const Window& window) {
      if (window.route() == Route::rma && window.dynamic() == nullptr)
        windows.push_back(window.weak_ref());
    });
    for (const Window::WeakRef& weak_ref : windows) {
      if (const auto window = weak_ref.lock()) TRANSOM_MPI(MPI_Win_flush_all, window->get());
    }
    ++quiets;
  }

  std::unique_lock lock(mutex_);
  const auto probes = std::exchange(probes_, {});
  lock.unlock();
  for (const auto& probe : probes) probe->finish(team);
}

void Transport::adopt(std::unique_ptr<FlushProbe> probe) {
  const std::scoped_lock lock(mutex_);
  probes_.push_back(std::move(probe));
}

}  // namespace transom::detail::rma
