#pragma once

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace transom::detail::gpu {

/// There is no memory for the temporary of a copy whose sides overlap. Nothing has been enqueued
/// yet, so this error does not fail the area.
class NoTemporary : public OutOfMemory {
 public:
  using OutOfMemory::OutOfMemory;
};

/// Holds the first failure of a device area for good: a half-done request cannot be undone, and
/// most CUDA errors destroy the context anyway. It is thread-safe, and never calls CUDA.
class ErrorState {
 public:
  [[nodiscard]] bool has_failed() const noexcept { return failed_; }

  void fail_here(std::string_view cause) { fail(std::string(without_prefix(cause)), true); }

  void fail_on(int rank, std::string_view cause) {
    fail(concat("the device area has failed on rank ", rank, ": ", cause), false);
  }

  /// Throws CudaError for a failure of this rank, and PeerError for another's.
  void check() const {
    if (!failed_) return;
    if (is_own_) throw CudaError("the device area has failed: " + cause_);
    throw PeerError(cause_);
  }

  [[nodiscard]] bool has_unreported() const noexcept { return failed_ && is_own_ && !is_reported_; }

  /// Returns the cause of this rank's own failure once, so that it can be sent to the other ranks.
  [[nodiscard]] std::optional<std::string> take_unreported() {
    if (!failed_ || !is_own_ || is_reported_.exchange(true)) return std::nullopt;
    return cause_;
  }

  /// This rank's GPU runs nothing any more, so its events will never happen.
  void lose_context() noexcept { has_lost_context_ = true; }
  [[nodiscard]] bool has_lost_context() const noexcept { return has_lost_context_; }

  /// Another rank of the node has lost its GPU. Streams here may be waiting for its events, so they
  /// get two seconds to finish before they count as stuck.
  void lose_peer_context() noexcept {
    auto never = Clock::time_point::max();
    deadline_.compare_exchange_strong(never, Clock::now() + std::chrono::seconds(2));
  }
  [[nodiscard]] bool is_past_deadline() const noexcept { return Clock::now() > deadline_.load(); }

 private:
  using Clock = std::chrono::steady_clock;

  void fail(std::string cause, bool is_own) {
    const std::scoped_lock lock(mutex_);
    if (failed_) return;
    cause_ = std::move(cause);
    is_own_ = is_own;
    failed_ = true;
  }

  std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_reported_ = false;
  std::atomic<bool> has_lost_context_ = false;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  std::string cause_;  // this and `is_own_` never change once `failed_` is set
  bool is_own_ = false;
};

}  // namespace transom::detail::gpu
