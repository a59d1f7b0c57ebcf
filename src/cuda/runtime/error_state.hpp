#pragma once

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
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
  enum class Origin : std::uint8_t {
    here,
    absent_peer,  ///< This rank has found that another has gone, and must tell the rest.
    elsewhere
  };

  struct Failure {
    std::string cause;
    Origin origin;
  };

  /// The area's link to its kernels.
  class Kernels {
   public:
    /// Why one of them has stopped the GPU, if it has.
    [[nodiscard]] virtual std::optional<Failure> failure() const = 0;

    /// Ends all spins on the node.
    virtual void abort(const Failure& failure) = 0;

   protected:
    ~Kernels() = default;
  };

  void set_kernels(Kernels* kernels) noexcept {
    const std::scoped_lock lock(mutex_);
    kernels_ = kernels;
  }

  [[nodiscard]] bool has_failed() const noexcept { return failed_; }

  void fail_here(std::string_view cause) {
    fail({std::string(without_prefix(cause)), Origin::here});
  }

  void fail_on(int rank, std::string_view cause) {
    fail({on_rank(rank, cause), Origin::elsewhere});
  }

  [[nodiscard]] static std::string on_rank(int rank, std::string_view cause) {
    return concat("the device area has failed on rank ", rank, ": ", cause);
  }

  /// Throws CudaError for a failure of this rank, and PeerError for another's.
  void check() const {
    if (!failed_) return;
    if (failure_.origin == Origin::elsewhere) throw PeerError(failure_.cause);
    const std::string text = "the device area has failed: " + failure_.cause;
    if (failure_.origin == Origin::absent_peer) throw PeerError(text);
    throw CudaError(text);
  }

  /// The same, but only if one of the library's kernels has stopped the GPU. CUDA's own error then
  /// says nothing of the cause.
  void check_kernels() {
    std::unique_lock lock(mutex_);
    if (kernels_ == nullptr || !kernels_->failure()) return;
    lock.unlock();
    check();
  }

  [[nodiscard]] bool has_unreported() const noexcept { return is_own() && !is_reported_; }

  /// Returns the cause of this rank's own failure once, so that it can be sent to the other ranks.
  [[nodiscard]] std::optional<std::string> take_unreported() {
    if (!is_own() || is_reported_.exchange(true)) return std::nullopt;
    return failure_.cause;
  }

  /// This rank's GPU runs nothing any more, so its events will never happen.
  void lose_context() noexcept { has_lost_context_ = true; }
  [[nodiscard]] bool has_lost_context() const noexcept { return has_lost_context_; }

  /// A rank of the node has lost its GPU. Streams here may be waiting for its events, so they get
  /// two seconds to finish before they count as stuck.
  void start_deadline() noexcept {
    auto never = Clock::time_point::max();
    deadline_.compare_exchange_strong(never, Clock::now() + std::chrono::seconds(2));
  }
  [[nodiscard]] bool is_past_deadline() const noexcept { return Clock::now() > deadline_.load(); }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_own() const noexcept {
    return failed_ && failure_.origin != Origin::elsewhere;
  }

  void fail(Failure failure) {
    const std::scoped_lock lock(mutex_);
    if (failed_) return;
    failure_ = std::move(failure);
    if (kernels_ != nullptr) {
      failure_ = kernels_->failure().value_or(failure_);
      kernels_->abort(failure_);
    }
    failed_ = true;
  }

  std::mutex mutex_;
  Kernels* kernels_ = nullptr;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_reported_ = false;
  std::atomic<bool> has_lost_context_ = false;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  Failure failure_{};  // which never changes once `failed_` is set
};

}  // namespace transom::detail::gpu
