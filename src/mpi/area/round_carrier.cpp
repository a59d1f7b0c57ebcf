#include "mpi/area/round_carrier.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {

RoundCarrier::RoundCarrier(const Team& team, MpiAmTransport& am) : team_(team), am_(am) {
  if (team.leaders() == MPI_COMM_NULL) return;
  int own = 0;
  int count = 0;
  TRANSOM_MPI(MPI_Comm_rank, team.leaders(), &own);
  TRANSOM_MPI(MPI_Comm_size, team.leaders(), &count);
  next_ = team.rank_of_leader((own + 1) % count);
}

HandlerId RoundCarrier::add_handler(bool ends_batch) {
  return am_.add_handler([this, ends_batch](int origin, std::span<const std::byte> words) {
    const std::uint64_t round = arrived_.load(std::memory_order_relaxed);
    Arrival& arrival = arrivals_.at(round % 2);
    const std::span room = std::as_writable_bytes(std::span(arrival.words));
    std::ranges::copy(words.first(std::min(words.size(), room.size())), room.begin());
    arrival.shares_ack = ends_batch && origin == next_;
    arrived_.store(round + 1, std::memory_order_release);
  });
}

/// By the rounds two and four before this one, as many steps have a fence at both ends, or a fence
/// and a reduction.
bool RoundCarrier::expects_batch() const noexcept { return one_way_[1] && one_way_[3]; }

bool RoundCarrier::can_carry(const Channel& channel) const {
  return can_carry_to(next_) && channel.has_only_open_writes_to(next_);
}

void RoundCarrier::send(std::span<const std::uint64_t> words) {
  has_carried_ = carried_ != nullptr;
  if (Channel* const channel = std::exchange(carried_, nullptr)) {
    const std::scoped_lock lock(*channel);
    unacked_ = channel->send_with_call(next_, handler_after_batch_, std::as_bytes(words));
  } else if (batch_ != nullptr && batch_->has_value()) {
    (*batch_)->call(handler_, std::as_bytes(words));
    static_cast<void>(am_.send(next_, *std::exchange(*batch_, std::nullopt), false));
  } else if (defers_) {
    am_.post_deferred(next_, handler_, std::as_bytes(words));
  } else {
    am_.post(next_, handler_, std::as_bytes(words), unacked_.has_value());
  }
}

const SmallAllreduce::Words* RoundCarrier::receive() {
  if (arrived_.load(std::memory_order_acquire) == taken_) return nullptr;
  if (defers_) am_.send_deferred();
  if (unacked_ && !am_.has_reached(AmTransport::Stage::complete, next_, *unacked_)) return nullptr;
  unacked_.reset();
  const Arrival& arrival = arrivals_.at(taken_++ % 2);
  (one_way_ <<= 1)[0] = arrival.shares_ack && !has_carried_;
  return &arrival.words;
}

}  // namespace transom::detail
