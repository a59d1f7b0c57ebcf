/// \file
/// Where the words of a signal are in its block; see device_signal.hpp.
#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/stream/stream_context.hpp"

#include <transom/dma/detail/device_signal.hpp>

#include <numeric>
#include <vector>

namespace transom::detail::gpu {

/// A signal by words. Its part of the block holds the count that has arrived from each rank of the
/// node, the count that has been sent to each, and the highest count that has been waited for.
class WordSignal {
 public:
  [[nodiscard]] static std::size_t bytes(const Team& team) {
    return (2 * team.node_ranks().size() + 1) * word;
  }

  WordSignal(const DeviceEnv& env, const SignalState& signal)
      : env_(env), block_(*signal.words), offset_(signal.key.index * bytes(env.team)) {}

  [[nodiscard]] bool reaches(int rank) const { return block_.base_on(env_.team, rank).has_value(); }

  /// It must reach that rank.
  [[nodiscard]] SignalSender sender_to(int rank) const {
    const Team& team = env_.team;
    return {own(ranks() + team.node_rank_of(rank).value()),
            block_.base_on(team, rank).value() + offset_ + team.node_rank() * word};
  }

  [[nodiscard]] SignalReceiver receiver() const { return {own(0), own(2 * ranks()), env_.watch}; }

  /// The signal's value now, for the host.
  [[nodiscard]] std::uint64_t read(StreamContext& stream) const {
    std::vector<std::uint64_t> arrived(ranks());
    stream.copy_aside(address_of(arrived.data()), own(0), ranks() * word, source);
    return std::reduce(arrived.begin(), arrived.end());
  }

 private:
  static constexpr std::size_t word = sizeof(std::uint64_t);

  [[nodiscard]] std::size_t ranks() const { return env_.team.node_ranks().size(); }
  [[nodiscard]] std::uintptr_t own(std::size_t index) const {
    return block_.piece.address + offset_ + index * word;
  }

  const DeviceEnv& env_;
  const DeviceBlock& block_;
  std::size_t offset_;
};

}  // namespace transom::detail::gpu
