#pragma once

#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/transport.hpp"

namespace transom::detail::message {

/// Batches of requests in two-sided messages, which their target carries out.
class Transport final : public detail::Transport {
 public:
  explicit Transport(const Means& means) : team_(means.team), messenger_(means.messenger) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void settle() override { messenger_.complete_all(); }
  void synchronize() override { messenger_.synchronize(); }

 private:
  const Team& team_;
  Messenger& messenger_;
};

}  // namespace transom::detail::message
