#pragma once

#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/transport.hpp"

namespace transom::detail::message {

/// Batches of requests in two-sided messages, which their target executes.
class Transport final : public detail::Transport {
 public:
  explicit Transport(const TransportContext& context) : team_(context.team), am_(context.am) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void quiet() override {}

 private:
  const Team& team_;
  MpiAmTransport& am_;
};

}  // namespace transom::detail::message
