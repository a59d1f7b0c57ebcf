#include "python/pending_requests.hpp"

#include <algorithm>

namespace transom::python {

PendingRequests::Serial PendingRequests::add(const transom_request& request, Objects objects,
                                             const Footprint& footprint, int rank) {
  entries_.push_back({request, std::move(objects), footprint.block, rank});
  if (Block& block = blocks_[footprint.block]; block.entries++ == 0)
    bytes_ += block.bytes = footprint.bytes;
  // One large array may serve a long series of small requests, which tests would keep from
  // batching.
  most_bytes_ = std::max(most_bytes_, 2 * footprint.bytes);
  return oldest_ + entries_.size() - 1;
}

void PendingRequests::release(Serial serial, Released& released) {
  if (serial < oldest_) return;
  Entry& entry = entries_.at(serial - oldest_);
  if (!std::exchange(entry.is_held, false)) return;
  for (nb::object& object : entry.objects) {
    if (object) released.push_back(std::move(object));
  }
  if (const auto block = blocks_.find(entry.block); --block->second.entries == 0) {
    bytes_ -= block->second.bytes;
    blocks_.erase(block);
  }
  entry.request = {};
  for (; !entries_.empty() && !entries_.front().is_held; ++oldest_) entries_.pop_front();
}

void PendingRequests::release_to(int rank, Released& released) {
  for (Serial serial = oldest_ + entries_.size(); serial-- > oldest_;) {
    if (entries_[serial - oldest_].rank == rank) release(serial, released);
  }
}

void PendingRequests::release_all(Released& released) {
  while (!entries_.empty()) release(oldest_, released);
  most_entries_ = usual_entries;
  most_bytes_ = usual_bytes;
}

/// It never waits, and a request to a rank that is busy holds back none of the others.
void PendingRequests::test_all(Call& call, Released& released) {
  std::vector<transom_request> requests;
  for (const Entry& entry : entries_) requests.push_back(entry.request);
  call([&] {
    for (transom_request& request : requests) {
      int has_ended = 0;
      const transom_status status = transom_request_test(&request, &has_ended);
      if (status == TRANSOM_ERROR_INVALID_STATE) continue;  // such as one in a CUDA graph
      if (status != TRANSOM_SUCCESS) return status;
      if (has_ended != 0) request = {};
    }
    return TRANSOM_SUCCESS;
  });
  Serial serial = oldest_;
  for (const transom_request& request : requests) {
    if (is_complete(request)) release(serial, released);
    ++serial;
  }
  most_entries_ = std::max(usual_entries, 2 * entries_.size());
  most_bytes_ = std::max(usual_bytes, 2 * bytes_);
}

}  // namespace transom::python
