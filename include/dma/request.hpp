#pragma once

#include <transom/layout/detail/region.hpp>

#include <cstdint>

namespace transom {

namespace detail {

/// Names a request within its tracker. 0 is one that is already complete.
using Ticket = std::uint64_t;

}  // namespace detail

/// A ticket for one put, get or accumulate. It is small and trivially copyable, and dropping it is
/// fine.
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
  Request(std::uint64_t tracker, int rank, detail::Ticket ticket) noexcept
      : tracker_(tracker), ticket_(ticket), rank_(rank) {}

  std::uint64_t tracker_ = 0;  // its serial number: a count of owners would double a put's cost
  detail::Ticket ticket_ = 0;
  int rank_ = 0;
};

}  // namespace transom
