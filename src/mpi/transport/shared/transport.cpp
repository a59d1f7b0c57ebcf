#include "mpi/transport/shared/transport.hpp"

#include "mpi/transport/shared/channel.hpp"

namespace transom::detail::shared {

std::shared_ptr<detail::Channel> Transport::open_channel() {
  return std::make_shared<Channel>(pool_);
}

}  // namespace transom::detail::shared
