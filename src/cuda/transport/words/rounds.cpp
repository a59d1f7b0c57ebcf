#include "cuda/transport/words/rounds.hpp"

#include "core/util/arithmetic.hpp"

#include <algorithm>
#include <cstddef>

namespace transom::detail::gpu {

RoundWords::RoundWords(const Team& team, StreamContext& stream, const DeviceBlock& block,
                       const std::vector<Neighbour>& neighbours)
    : address_(block.piece.address) {
  std::vector<NeighbourSlot> slots;
  for (const auto& [rank, slot] : neighbours) {
    NeighbourSlot& own = slots.emplace_back();
    own.theirs = theirs_.emplace_back(block.base_on(team, rank).value() + bytes(slot));
    own.node_rank = static_cast<std::uint32_t>(team.node_rank_of(rank).value());
  }
  const Rounds none{};
  stream.copy_aside(address_, address_of(&none), sizeof none, destination);
  stream.copy_aside(address_ + sizeof none, address_of(slots.data()), std::span(slots).size_bytes(),
                    destination);
}

unsigned RoundWords::threads() const noexcept {
  constexpr std::size_t warp = 32;
  return static_cast<unsigned>(std::clamp(align_up(theirs_.size(), warp), warp, 8 * warp));
}

std::uint64_t RoundWords::read_begun(StreamContext& stream) const {
  std::uint64_t begun = 0;
  stream.copy_aside(address_of(&begun), address_ + offsetof(Rounds, begun), sizeof begun, source);
  return begun;
}

void RoundWords::close(StreamContext& stream) const {
  const std::uint64_t yes = 1;
  for (const std::uintptr_t slot : theirs_) {
    stream.copy_aside(slot + offsetof(NeighbourSlot, is_closed), address_of(&yes), sizeof yes,
                      destination);
  }
}

}  // namespace transom::detail::gpu
