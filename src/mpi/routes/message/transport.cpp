#include "mpi/routes/message/transport.hpp"

#include "mpi/routes/message/channel.hpp"

namespace transom::detail::message {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  return std::make_shared<Channel>(team_, messenger_);
}

}  // namespace transom::detail::message
