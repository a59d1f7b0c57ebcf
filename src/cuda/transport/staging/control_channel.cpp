#include "cuda/transport/staging/control_channel.hpp"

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
  if (!sends_.spares().has(sizeof message)) sends_.reap();
  ByteBuffer bytes = sends_.spares().take(sizeof message);
  bytes.append(message);
  sends_.send(std::move(bytes), {comm(), rank, control_tag});
  ++balance_;
}

std::optional<int> ControlChannel::receive(ControlMessage& message) {
  auto matched = match({comm(), MPI_ANY_SOURCE, control_tag});
  if (!matched) return std::nullopt;
  matched->receive(std::span(&message, 1));
  --balance_;
  return matched->source;
}

}  // namespace transom::detail::gpu
