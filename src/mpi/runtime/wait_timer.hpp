#pragma once

#include <transom/export.hpp>

#include <chrono>
#include <concepts>
#include <optional>
#include <string>

namespace transom::detail {

/// Sees to it that one rank speaks for all that wait long.
class NoticeArbiter {
 public:
  /// Between 0 and 1: how much later than the first rank this one asks.
  [[nodiscard]] virtual double lateness() const noexcept = 0;

  /// True unless another rank has spoken within `quiet`. The others then hear that this one has.
  [[nodiscard]] virtual bool may_warn(std::chrono::nanoseconds quiet) = 0;

 protected:
  ~NoticeArbiter() = default;
};

/// Who waits, and for how long it may.
struct WaitPolicy {
  int rank = 0;
  std::optional<std::chrono::nanoseconds> timeout{};
  NoticeArbiter* arbiter = nullptr;
};

/// Times one wait from when it begins to yield the core, so that a short one pays nothing.
class TRANSOM_EXPORT WaitTimer {
 public:
  /// After this a wait without a timeout says what it is for. Tests lower it.
  static std::chrono::nanoseconds until_notice;

  explicit WaitTimer(const WaitPolicy& wait_policy) noexcept : wait_policy_(wait_policy) {}

  /// For each turn that yields. `what` completes "waiting for", and is a text or returns one.
  /// Throws Timeout, or MpiError once MPI has failed.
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

  const WaitPolicy& wait_policy_;
  Clock::time_point since_;
  Clock::duration waited_{};
  bool has_traced_ = false;
  bool has_warned_ = false;
};

}  // namespace transom::detail
