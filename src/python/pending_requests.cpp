#include "python/pending_requests.hpp"

#include <algorithm>

namespace transom::python {

PendingRequests::Serial PendingRequests::add(const transom_request& request, Objects objects,
                                             std::size_t bytes) {
  entries_.push_back({request, std::move(objects), bytes});
  bytes_ += bytes;
  return oldest_ + entries_.size() - 1;
}

void PendingRequests::release(Serial serial, Released& released) {
  if (serial < oldest_) return;
  Entry& entry = entries_.at(serial - oldest_);
  for (nb::object& object : entry.objects) {
    if (object) released.push_back(std::move(object));
  }
  bytes_ -= std::exchange(entry.bytes, 0);
  entry.request = {};
  for (; !entries_.empty() && is_complete(entries_.front().request); ++oldest_)
    entries_.pop_front();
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
