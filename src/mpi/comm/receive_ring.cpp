#include "mpi/comm/receive_ring.hpp"

namespace transom::detail {
namespace {

/// Every slot may be held by a sender that has left MPI, which only a probe can get past.
constexpr unsigned empty_polls_until_probe = 1024;

}  // namespace

ReceiveRing::~ReceiveRing() {
  or_end_job("a receive cannot be cancelled", [this] {
    for (MPI_Request& request : requests_) {
      if (request == MPI_REQUEST_NULL) continue;
      TRANSOM_MPI(MPI_Cancel, &request);
      TRANSOM_MPI(MPI_Wait, &request, MPI_STATUS_IGNORE);
    }
  });
}

std::optional<ReceiveRing::Message> ReceiveRing::poll() {
  // A slot is posted again only now, so that its last message did not have to wait for that.
  while (requests_.size() < slots) {
    const std::span room = add_slot();
    start_receive(room, any_, requests_.back());
  }

  int index = 0;
  int found = 0;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Testany, static_cast<int>(requests_.size()), requests_.data(), &index, &found,
              &status);
  if (found == 0) {
    if (++empty_polls_ % empty_polls_until_probe != 0) return std::nullopt;
    if (auto unexpected = match(any_)) {
      const std::span room = add_slot();
      unexpected->start_receive(room.data(), requests_.back());
    }
    return std::nullopt;
  }

  empty_polls_ = 0;
  latest_ = std::move(buffers_[static_cast<std::size_t>(index)]);
  buffers_.erase(buffers_.begin() + index);
  requests_.erase(requests_.begin() + index);
  return Message{status.MPI_SOURCE, latest_.span().first(bytes_received(status))};
}

std::span<std::byte> ReceiveRing::add_slot() {
  if (latest_.size() == 0) latest_.extend(slot_bytes);
  buffers_.push_back(std::move(latest_));
  requests_.push_back(MPI_REQUEST_NULL);
  return buffers_.back().span();
}

}  // namespace transom::detail
