#pragma once

#include "mpi/comm/shm_segment.hpp"
#include "mpi/runtime/own_pages.hpp"
#include "mpi/window/flush.hpp"

#include <cstdint>
#include <memory>
#include <optional>

namespace transom::detail {

/// Decides who executes a batch that was sent as a message: its target, or its origin, which may
/// revoke it and use one-sided calls. Building and destroying one are collective.
///
/// Every rank has a few words for each origin, and each word has one writer, because the
/// processor's atomics are not atomic with MPI's. As in Dekker's algorithm, each side writes its
/// own word and then reads the other's. The target never waits, and calls no MPI function.
class ClaimWindow {
 public:
  /// Throws MpiError on every rank if MPI cannot make one.
  explicit ClaimWindow(const Team& team);

  /// The target calls this before it executes the batch with that sequence number. If it returns
  /// true, `release` must follow without any wait in between.
  [[nodiscard]] bool claim(int origin, std::uint64_t sequence) noexcept;
  void release(int origin, std::uint64_t sequence, bool has_refused) noexcept;

  /// The sequence numbers of the latest batches that a target has executed, and has refused.
  struct Outcome {
    std::uint64_t executed;
    std::uint64_t refused;
  };

  /// Revokes this rank's batches to `target`, up to `last`. Of those, the target will execute no
  /// more than it has. It blocks until the target answers one-sided calls.
  [[nodiscard]] Outcome revoke(int target, std::uint64_t last) const;

  [[nodiscard]] ProbeTarget probed(int rank) const noexcept { return {rank, epoch_.get()}; }

 private:
  struct Words {
    std::uint64_t revoked;   // by the origin: the last sequence number that it has revoked
    std::uint64_t executed;  // by the target: the latest one, shifted left past the flags
    std::uint64_t refused;   // by the target
  };
  static constexpr std::uint64_t is_claiming = 1;
  static constexpr std::uint64_t has_ever_refused = 2;
  static constexpr unsigned flag_bits = 2;

  [[nodiscard]] Words& words_of(int origin) const noexcept;
  std::uint64_t fetch(int target, std::size_t word, MPI_Op op, std::uint64_t operand) const;

  const Team& team_;
  std::shared_ptr<OwnPages> words_;
  std::optional<WindowQuota> quota_;
  Win win_;
  Epoch epoch_;
};

}  // namespace transom::detail
