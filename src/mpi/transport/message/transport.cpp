#include "mpi/transport/message/transport.hpp"

#include "mpi/transport/batch/am_channel.hpp"

namespace transom::detail::message {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  // Up to 64 KiB, copying at both ends costs less than a second message. A full batch is small
  // enough that its target works on it while the next is filled.
  constexpr AmChannel::Limits limits{
      .long_run = 64 * kib + 1, .long_signalled_run = 64 * kib + 1, .full_batch = 28 * kib};
  return std::make_shared<AmChannel>(team_, am_, limits);
}

}  // namespace transom::detail::message
