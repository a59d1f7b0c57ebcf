#pragma once

#include "core/util/completion_source.hpp"

#include <deque>
#include <vector>

namespace transom::detail {

/// Makes one Request of several, for a transfer that goes to several ranks. Whoever holds the
/// sources of those must hold this too.
class RequestGroups final : public CompletionSource {
 public:
  /// Nobody says when a Request is dropped, so once there are many groups it waits for the oldest.
  [[nodiscard]] Request join(std::vector<Request> parts);

  [[nodiscard]] bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;

 private:
  [[nodiscard]] std::span<const Request> parts_of(SequenceNumber sequence) const noexcept;
  void forget_oldest();

  std::deque<std::vector<Request>> groups_;
  SequenceNumber oldest_ = 1;
  std::size_t weight_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace transom::detail
