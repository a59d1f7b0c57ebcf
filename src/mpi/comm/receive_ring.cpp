#include "mpi/comm/receive_ring.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {
namespace {

/// A rank's messages go to its slots in turn, so fewer slots stay in the cache better. More are
/// needed only while its messages come faster than they are taken.
constexpr std::ptrdiff_t slots_for_one = 2;
constexpr std::ptrdiff_t slots_for_a_stream = 4;

/// Enough for one rank's stream to stop and start again without an allocation.
constexpr std::ptrdiff_t most_spares = slots_for_a_stream - slots_for_one + 1;

/// With more senders than slots, cancelling a receive for each message would gain nothing.
constexpr unsigned misses_between_cancels = 4;

}  // namespace

ReceiveRing::~ReceiveRing() {
  or_end_job("a receive cannot be cancelled", [this] {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (requests_[i] == MPI_REQUEST_NULL) continue;
      if (slots_[i].may_cancel) TRANSOM_MPI(MPI_Cancel, &requests_[i]);
      TRANSOM_MPI(MPI_Wait, &requests_[i], MPI_STATUS_IGNORE);
    }
  });
}

void ReceiveRing::renew(std::size_t index) {
  const int source = slots_[index].source;
  remove(index);
  post_for(source);
  has_one_sender_ = std::ranges::all_of(
      slots_, [&](const Slot& slot) { return slot.source == source && slot.may_cancel; });
}

void ReceiveRing::remove(std::size_t index) {
  if (std::ssize(spares_) < most_spares) spares_.push_back(std::move(slots_[index].buffer));
  slots_.erase(slots_.begin() + static_cast<std::ptrdiff_t>(index));
  requests_.erase(requests_.begin() + static_cast<std::ptrdiff_t>(index));
}

/// A rank gains or loses at most one slot with each message.
void ReceiveRing::post_for(int source) {
  const std::ptrdiff_t held = std::ranges::count(slots_, source, &Slot::source);
  const std::ptrdiff_t wanted = is_streaming_ ? slots_for_a_stream : slots_for_one;
  for (auto count = held; count < std::min(held + 2, wanted); ++count) {
    if (slots_.size() >= most_slots) return;
    const std::span room = add_slot(source);
    start_receive(room, {comm_, source, tag_}, requests_.back());
  }
}

void ReceiveRing::probe() {
  std::optional<ProbedMessage> found = match({comm_, MPI_ANY_SOURCE, tag_});
  polls_ = 0;
  polls_between_probes_ = found ? fewest_polls_between_probes
                                : std::min(polls_between_probes_ + 1, most_polls_between_probes);
  if (!found) return;
  if (slots_.size() >= most_slots && ++misses_ % misses_between_cancels == 0 &&
      std::exchange(slots_.front().may_cancel, false)) {
    TRANSOM_MPI(MPI_Cancel, requests_.data());
  }
  const std::span room = add_slot(found->source);
  slots_.back().may_cancel = has_one_sender_ = false;
  found->start_receive(room.data(), requests_.back());
}

bool ReceiveRing::remove_if_cancelled(std::size_t index, const MPI_Status& status) {
  int is_cancelled = 0;
  TRANSOM_MPI(MPI_Test_cancelled, &status, &is_cancelled);
  if (is_cancelled != 0) remove(index);
  return is_cancelled != 0;
}

std::span<std::byte> ReceiveRing::add_slot(int source) {
  if (spares_.empty()) spares_.emplace_back();
  if (spares_.back().size() == 0) spares_.back().extend(slot_bytes);
  slots_.push_back({source, std::move(spares_.back())});
  spares_.pop_back();
  requests_.push_back(MPI_REQUEST_NULL);
  return slots_.back().buffer.span();
}

}  // namespace transom::detail
