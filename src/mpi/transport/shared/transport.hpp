#pragma once

#include "mpi/transport/transport.hpp"

namespace transom::detail::shared {

/// Loads and stores into memory that the node's ranks have all mapped. A request is complete when
/// its call returns, so nothing is ever in flight, and MPI is never entered.
class Transport final : public detail::Transport {
 public:
  explicit Transport(const TransportContext& context) : pool_(context.pool) {}

  [[nodiscard]] std::shared_ptr<detail::Channel> open_channel() override;
  void quiet() override {}

 private:
  const WindowPool& pool_;
};

}  // namespace transom::detail::shared
