/// \file
/// The loop in which a rank waits for another, with its timeout and its warning.
#pragma once

#include "mpi/runtime/backoff.hpp"
#include "mpi/runtime/progress.hpp"

#include <transom/export.hpp>

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <concepts>
#include <optional>
#include <string>

namespace transom::detail {

/// Picks one rank to print the warning when many have waited long.
class NoticeArbiter {
 public:
  /// Between 0 and 1: how much later than the first rank this one should ask to warn.
  [[nodiscard]] virtual double lateness() const noexcept = 0;

  /// Returns true unless another rank has warned within `quiet`, and then tells the other ranks.
  [[nodiscard]] virtual bool may_warn(std::chrono::nanoseconds quiet) = 0;

 protected:
  ~NoticeArbiter() = default;
};

/// If set, each wait calls it now and then, and throws Timeout once it returns nonzero.
TRANSOM_EXPORT extern std::atomic<int (*)()> interrupt_check;

[[nodiscard]] inline bool is_interruptible() noexcept {
  return interrupt_check.load(std::memory_order_relaxed) != nullptr;
}

/// The rank that waits, and how long it may.
struct WaitPolicy {
  /// Whether a timeout or an interrupt may end a wait, which should then not block inside MPI.
  [[nodiscard]] bool may_give_up() const noexcept { return timeout || is_interruptible(); }

  int rank = 0;
  std::optional<std::chrono::nanoseconds> timeout{};
  NoticeArbiter* arbiter = nullptr;
  bool is_oversubscribed = false;  ///< Whether the node's ranks outnumber their processors.
};

/// Times one wait from when it begins to yield the core, so that a short one pays nothing.
class TRANSOM_EXPORT WaitTimer {
 public:
  /// After this long, a wait without a timeout prints a warning. Tests lower it.
  static std::chrono::nanoseconds until_notice;

  explicit WaitTimer(const WaitPolicy& policy) noexcept : policy_(policy) {}

  /// Call it in each turn that yields. `what` completes "waiting for", and is a text or returns
  /// one. Throws Timeout, or MpiError once MPI has failed.
  template <class What>
  void check(const What& what) {
    if (!is_due()) return;
    if constexpr (std::invocable<What>) {
      report(what());
    } else {
      report(what);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_due();
  [[nodiscard]] std::chrono::nanoseconds limit() const noexcept;
  void report(const std::string& what);

  const WaitPolicy& policy_;
  Clock::time_point since_;
  Clock::duration waited_{};
  Clock::duration asked_{};  // how long it had waited when it last called `interrupt_check`
  bool is_interrupted_ = false;
  bool has_traced_ = false;
  bool has_warned_ = false;
};

inline constexpr const char* uncancellable = "MPI cannot cancel what was under way";

/// The default for `on_yield`, which a wait calls in each turn that `Backoff::is_yielding`.
inline constexpr auto no_op = [] {};

/// The default for `bell`, which returns the Doorbell of the store that a wait needs next.
inline constexpr auto no_bell = []() -> Doorbell* { return nullptr; };

/// Calls `turn` with a Backoff until `done`. See `WaitTimer::check` for `what` and the errors.
template <class Done, class What, class OnYield, class Turn>
void wait_in_turns(const WaitPolicy& policy, Done&& done, const What& what, const OnYield& on_yield,
                   Turn turn) {
  WaitTimer timer(policy);
  for (Backoff backoff(policy.is_oversubscribed); !done(); turn(backoff)) {
    if (backoff.is_yielding()) [[unlikely]] {
      timer.check(what);
      on_yield();
    }
  }
}

/// Waits for `done`, which must poll MPI itself. Meanwhile all areas make progress.
template <class Done, class What, class OnYield = decltype(no_op)>
void poll_until(const WaitPolicy& policy, Done&& done, const What& what,
                const OnYield& on_yield = {}) {
  wait_in_turns(policy, done, what, on_yield, [](Backoff& backoff) {
    progress_all();
    backoff.pause_after_mpi();
  });
}

/// Like `MPI_Wait`, by `poll_until`. Collectives cannot be cancelled, so a failure ends the job.
TRANSOM_EXPORT void complete(MPI_Request& request, const WaitPolicy& policy,
                             const char* what) noexcept;

}  // namespace transom::detail
