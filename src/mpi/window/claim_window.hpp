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
/// Every rank has two words for each origin, and each word has one writer, because the processor's
/// atomics are not atomic with MPI's. As in Dekker's algorithm, each side writes its own word and
/// then reads the other's. The target never waits, and calls no MPI function.
class ClaimWindow {
 public:
  /// Throws MpiError on every rank if MPI cannot make one.
  explicit ClaimWindow(const Team& team);

  /// The target calls this before it executes the batch with that sequence number. If it returns
  /// true, `release` must follow without any wait in between.
  [[nodiscard]] bool claim(int origin, std::uint64_t sequence) noexcept;
  void release(int origin, std::uint64_t sequence) noexcept;

  /// Revokes this rank's batches to `target`, up to `last`. Returns the sequence number of the
  /// latest one that the target has executed. It will not execute those that follow.
  [[nodiscard]] std::uint64_t revoke(int target, std::uint64_t last) const;

  [[nodiscard]] ProbeTarget probed(int rank) const noexcept { return {rank, epoch_.get()}; }

 private:
  struct Words {
    std::uint64_t revoked;   // by the origin: the last sequence number that it has revoked
    std::uint64_t executed;  // by the target: twice the latest one, and 1 more during a claim
  };

  [[nodiscard]] Words& words_of(int origin) const noexcept;
  std::uint64_t fetch(int target, std::size_t word, MPI_Op op, std::uint64_t operand) const;

  const Team& team_;
  std::shared_ptr<OwnPages> words_;
  std::optional<WindowQuota> quota_;
  Win win_;
  Epoch epoch_;
};

}  // namespace transom::detail
