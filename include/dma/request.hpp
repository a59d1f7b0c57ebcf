#pragma once

#include <transom/layout/detail/region.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace transom {

namespace detail {

class Channel;

/// Names a request within its channel. 0 is one that is already complete.
using Ticket = std::uint64_t;

}  // namespace detail

/// A ticket for one put, get or accumulate. It is small and copyable, and dropping it is fine.
///
/// It may outlive its engine, but not be used by one thread while another uses that engine. A
/// default-constructed one is complete.
class Request {
 public:
  Request() = default;

  /// Whether the request is complete, as after `wait()`. Makes progress on it.
  [[nodiscard]] bool test() const;

  /// Returns once a put's data is in the target's memory and its source is free, or a get's data
  /// is here.
  void wait() const;

  /// Returns once a put's source may be overwritten. For a get, the same as `wait()`.
  void wait_source() const;

 private:
  friend detail::Access;
  Request(std::shared_ptr<detail::Channel> channel, int rank, detail::Ticket ticket) noexcept
      : channel_(std::move(channel)), ticket_(ticket), rank_(rank) {}

  std::shared_ptr<detail::Channel> channel_;
  detail::Ticket ticket_ = 0;
  int rank_ = 0;
};

}  // namespace transom
