#include "mpi/transport/message/transport.hpp"

#include "mpi/transport/batch/am_channel.hpp"

namespace transom::detail::message {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  return std::make_shared<AmChannel>(team_, am_, AmChannel::message_limits());
}

}  // namespace transom::detail::message
