#include "mpi/engine/request_groups.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail {
namespace {

/// In parts, of 24 bytes each.
constexpr std::size_t weight_kept = 8192;
constexpr std::size_t group_weight = 2;

}  // namespace

Request RequestGroups::join(std::vector<Request> parts) {
  if (weight_ > limit_) forget_oldest();
  weight_ += parts.size() + group_weight;
  groups_.push_back(std::move(parts));
  return request(0, oldest_ + groups_.size() - 1);
}

void RequestGroups::forget_oldest() {
  try {
    for (; weight_ > weight_kept; ++oldest_) {
      wait(0, oldest_);
      weight_ -= groups_.front().size() + group_weight;
      groups_.pop_front();
    }
  } catch (const InvalidState&) {  // this thread may not complete them, so a fence has to
  }
  limit_ = weight_ + weight_kept;
}

std::span<const Request> RequestGroups::parts_of(SequenceNumber sequence) const noexcept {
  if (sequence < oldest_) return {};
  return groups_[sequence - oldest_];
}

/// It tests all parts, as a test also starts one that is being held back.
bool RequestGroups::test(int /*rank*/, SequenceNumber sequence) {
  const std::span parts = parts_of(sequence);
  return std::ranges::count_if(parts, &Request::test) == std::ssize(parts);
}

void RequestGroups::wait(int rank, SequenceNumber sequence) {
  if (!test(rank, sequence)) std::ranges::for_each(parts_of(sequence), &Request::wait);
}

void RequestGroups::wait_source(int /*rank*/, SequenceNumber sequence) {
  std::ranges::for_each(parts_of(sequence), &Request::wait_source);
}

}  // namespace transom::detail
