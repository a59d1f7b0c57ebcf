#include "cuda/transport/staging/control_channel.hpp"

#include "mpi/comm/messages.hpp"

#include <type_traits>

namespace transom::detail::gpu {
namespace {

constexpr int control_tag = 0;
static_assert(std::is_trivially_copyable_v<ControlMessage> && sizeof(ControlMessage) <= 512,
              "it must arrive whole");

}  // namespace

ControlChannel::ControlChannel(const Team& team) {
  TRANSOM_MPI(MPI_Comm_dup, team.comm(), comm_.out());
}

void ControlChannel::send(int rank, const ControlMessage& message) {
  if (is_sealed_) return;
  if (spent_.empty()) static_cast<void>(reap());
  if (spent_.empty()) spent_.emplace_back();
  sending_.splice(sending_.end(), spent_, spent_.begin());
  Sending& sending = sending_.back() = {message, MPI_REQUEST_NULL};
  TRANSOM_MPI(MPI_Isend, &sending.message, sizeof message, MPI_BYTE, rank, control_tag, comm(),
              &sending.request);
  ++balance_;
}

std::optional<int> ControlChannel::receive(ControlMessage& message) {
  auto matched = match(comm(), MPI_ANY_SOURCE, control_tag);
  if (!matched) return std::nullopt;
  matched->receive(std::span(&message, 1));
  --balance_;
  return matched->source;
}

bool ControlChannel::reap() {
  while (!sending_.empty() && is_complete(sending_.front().request)) {
    spent_.splice(spent_.end(), sending_, sending_.begin());
  }
  // One that a rank does not take must not keep all later ones.
  if (sending_.size() > 1) sending_.splice(sending_.end(), sending_, sending_.begin());
  return sending_.empty();
}

}  // namespace transom::detail::gpu
