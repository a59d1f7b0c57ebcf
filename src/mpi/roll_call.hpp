#pragma once

#include "mpi/rounds.hpp"
#include "mpi/team.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

namespace transom::detail {

/// Finds out that waits are hopeless: some rank is in `MPI_Finalize`, and all others are stuck.
///
/// Only ranks that have waited for a while answer, so a round ends only if all are waiting, and it
/// costs a job at work nothing. An answer may be stale by then. So a rank says that it is stuck
/// only if it has been in one wait, with nothing come and nothing on its way out, since its answer
/// before. Any thread may call it.
class RollCall {
 public:
  using Clock = std::chrono::steady_clock;

  /// Whether a rank that waits could still signal another. The first three ascend in doubt.
  enum class Outlook : std::uint8_t {
    silent,
    still_sending,
    has_other_threads,
    leaving  ///< Silent, and in `MPI_Finalize`.
  };

  /// What one wait remembers.
  class Vigil {
   public:
    /// Whether it is old enough to answer.
    [[nodiscard]] bool is_long() const noexcept { return is_long_; }

   private:
    friend RollCall;
    Clock::time_point since_;
    std::uint64_t progress_ = 0;
    std::uint64_t answered_ = 0;  // the round
    bool is_long_ = false;
    bool was_silent_ = false;
    bool is_resigned_ = false;
    std::optional<int> leaver_;
  };

  RollCall(const Team& team, Rounds rounds) : team_(team), rounds_(std::move(rounds)) {}

  /// For each slow turn of a wait, which has come as far as `progress`. If it is hopeless, returns
  /// a rank that has left.
  [[nodiscard]] std::optional<int> attend(Vigil& vigil, std::uint64_t progress,
                                          const std::function<Outlook()>& outlook);

  /// Collective. Leaves no message unmatched.
  void finish();

 private:
  void answer(Vigil& vigil, Outlook outlook, Clock::time_point now);
  [[nodiscard]] std::optional<int> verdict(const Vigil& vigil) const;

  const Team& team_;
  std::mutex mutex_;
  Rounds rounds_;
  Clock::time_point next_answer_;
};

}  // namespace transom::detail
