#include "mpi/comm/receive_ring.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {
namespace {

constexpr std::ptrdiff_t most_slots_for_one = 4;

/// A probe polls the network once more. While the ring is busy, only every few polls make one.
constexpr unsigned polls_between_probes = 8;
constexpr unsigned empty_polls_until_idle = 256;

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

std::optional<ReceiveRing::Message> ReceiveRing::poll() {
  // A slot is posted again only now, so that its last message did not have to wait for that.
  if (const auto source = std::exchange(latest_source_, std::nullopt)) post_for(*source);
  if (slots_.empty() || empty_polls_ == empty_polls_until_idle ||
      ++polls_ % polls_between_probes == 0) {
    probe();
  }
  const std::optional<Message> message = slots_.empty() ? std::nullopt : test();
  empty_polls_ = message ? 0 : std::min(empty_polls_ + 1, empty_polls_until_idle);
  return message;
}

/// A rank that keeps sending gains a slot with each message.
void ReceiveRing::post_for(int source) {
  const std::ptrdiff_t held = std::ranges::count(slots_, source, &Slot::source);
  for (auto count = held; count < std::min(held + 2, most_slots_for_one); ++count) {
    if (slots_.size() >= most_slots) return;
    const std::span room = add_slot(source);
    start_receive(room, {comm_, source, tag_}, requests_.back());
  }
}

void ReceiveRing::probe() {
  std::optional<ProbedMessage> found = match({comm_, MPI_ANY_SOURCE, tag_});
  if (!found) return;
  if (slots_.size() >= most_slots && ++misses_ % misses_between_cancels == 0 &&
      std::exchange(slots_.front().may_cancel, false)) {
    TRANSOM_MPI(MPI_Cancel, requests_.data());
  }
  const std::span room = add_slot(found->source);
  slots_.back().may_cancel = false;
  found->start_receive(room.data(), requests_.back());
}

std::optional<ReceiveRing::Message> ReceiveRing::test() {
  int index = 0;
  int is_any_complete = 0;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Testany, static_cast<int>(requests_.size()), requests_.data(), &index,
              &is_any_complete, &status);
  if (is_any_complete == 0) return std::nullopt;

  Slot slot = std::move(slots_[static_cast<std::size_t>(index)]);
  slots_.erase(slots_.begin() + index);
  requests_.erase(requests_.begin() + index);
  spare_ = std::move(slot.buffer);
  int has_no_message = 0;
  if (!slot.may_cancel) TRANSOM_MPI(MPI_Test_cancelled, &status, &has_no_message);
  if (has_no_message != 0) return std::nullopt;
  latest_source_ = slot.source;
  return Message{slot.source, spare_.span().first(bytes_received(status))};
}

std::span<std::byte> ReceiveRing::add_slot(int source) {
  if (spare_.size() == 0) spare_.extend(slot_bytes);
  slots_.push_back({source, std::move(spare_)});
  requests_.push_back(MPI_REQUEST_NULL);
  return slots_.back().buffer.span();
}

}  // namespace transom::detail
