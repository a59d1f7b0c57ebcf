/// \file
/// C's lists of indices, which may count from 1.
#pragma once

#include <transom/dma/request.hpp>
#include <transom/layout/detail/view_descriptor.hpp>
#include <transom/transom.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace transom::detail::c {

/// The list as it lies in memory. Throws InvalidArgument unless it is one of integers.
[[nodiscard]] IndexList list_in_place(const transom_indices& indices);

/// A copy that counts from 0. Throws InvalidArgument, in the list's own numbering, unless all its
/// indices are below `bound` there.
[[nodiscard]] std::vector<std::int64_t> from_zero(const char* call, const transom_indices& indices,
                                                  std::size_t bound);

/// The copies that an engine has made, which its requests read until they are complete.
class IndexLists {
 public:
  /// Keeps a list for the request that is about to be made.
  [[nodiscard]] IndexList keep(std::vector<std::int64_t> indices);

  /// Calls `submit`, which may keep lists, and returns the request that reads them. Those of a call
  /// that fails stay until `clear`, as a part of its request may still happen.
  template <class Submit>
  Request during(Submit submit) {
    fresh_ = 0;
    const Request request = submit();
    hand_over(request);
    return request;
  }

  /// For when all requests are complete.
  void clear() noexcept { lists_.clear(); }

 private:
  struct List {
    std::vector<std::int64_t> indices;
    std::optional<Request> request{};
  };

  void hand_over(const Request& request) noexcept;

  static constexpr std::size_t least_limit = 16;
  std::vector<List> lists_;
  std::size_t fresh_ = 0;            // how many of them the current call has kept
  std::size_t limit_ = least_limit;  // at which it looks for complete requests
};

}  // namespace transom::detail::c
