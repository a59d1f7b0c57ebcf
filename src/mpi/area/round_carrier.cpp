#include "mpi/area/round_carrier.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {

RoundCarrier::RoundCarrier(const Team& team, MpiAmTransport& am)
    : team_(team),
      am_(am),
      handler_(am.add_handler([this](int /*origin*/, std::span<const std::byte> words) {
        const std::uint64_t round = arrived_.load(std::memory_order_relaxed);
        const std::span room = std::as_writable_bytes(std::span(arrivals_.at(round % 2)));
        std::ranges::copy(words.first(std::min(words.size(), room.size())), room.begin());
        arrived_.store(round + 1, std::memory_order_release);
      })) {
  if (team.leaders() == MPI_COMM_NULL) return;
  int own = 0;
  int count = 0;
  TRANSOM_MPI(MPI_Comm_rank, team.leaders(), &own);
  TRANSOM_MPI(MPI_Comm_size, team.leaders(), &count);
  next_ = team.rank_of_leader((own + 1) % count);
}

bool RoundCarrier::can_carry(const Channel& channel) const {
  return can_carry_to(next_) && channel.has_only_open_writes_to(next_);
}

void RoundCarrier::send(std::span<const std::uint64_t> words) {
  if (Channel* const channel = std::exchange(carried_, nullptr)) {
    const std::scoped_lock lock(*channel);
    unacked_ = channel->send_with_call(next_, handler_, std::as_bytes(words));
  } else if (batch_ != nullptr && batch_->has_value()) {
    (*batch_)->call(handler_, std::as_bytes(words));
    static_cast<void>(am_.send(next_, *std::exchange(*batch_, std::nullopt), false));
  } else {
    am_.post(next_, handler_, std::as_bytes(words), unacked_.has_value());
  }
}

const SmallAllreduce::Words* RoundCarrier::receive() {
  if (arrived_.load(std::memory_order_acquire) == taken_) return nullptr;
  if (unacked_ && !am_.has_reached(AmTransport::Stage::complete, next_, *unacked_)) return nullptr;
  unacked_.reset();
  return &arrivals_.at(taken_++ % 2);
}

}  // namespace transom::detail
