/// \file
/// Rounds in which a rank signals all its neighbours by words, and waits for them all.
#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/stream/kernel/signals.hpp"
#include "cuda/stream/stream_context.hpp"

#include <vector>

namespace transom::detail::gpu {

/// One rank's counts and slots, which lie at the start of a block that the neighbours map.
class RoundWords {
 public:
  struct Neighbour {
    int rank;
    std::size_t slot;  ///< Its slot for this rank.
  };

  [[nodiscard]] static std::size_t bytes(std::size_t neighbours) {
    return sizeof(Rounds) + neighbours * sizeof(NeighbourSlot);
  }

  /// Writes the words. No neighbour may begin a round until all ranks have done that.
  RoundWords(const Team& team, StreamContext& stream, const DeviceBlock& block,
             const std::vector<Neighbour>& neighbours);

  [[nodiscard]] Neighbours neighbours(std::uint64_t signature = 0) const noexcept {
    return {address_, static_cast<std::uint32_t>(theirs_.size()), signature};
  }

  /// The threads for a block that signals or waits.
  [[nodiscard]] unsigned threads() const noexcept;

  /// The number of rounds that the GPU has begun.
  [[nodiscard]] std::uint64_t read_begun(StreamContext& stream) const;

  /// Tells the neighbours that no more rounds will come. The last must have ended.
  void close(StreamContext& stream) const;

 private:
  std::uintptr_t address_;
  std::vector<std::uintptr_t> theirs_;
};

}  // namespace transom::detail::gpu
