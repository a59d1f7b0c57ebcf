#pragma once

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace transom::detail {

/// What an engine throws when a target has refused one of its requests.
class RemoteError final : public Error {
 public:
  using Error::Error;
};

/// Passes a target's error from the thread that received it to the engine that made the request. An
/// error that the engine never threw goes to the `successor`, or without one becomes a warning.
class RemoteErrorSlot {
 public:
  ~RemoteErrorSlot() {
    if (is_pending_) successor ? successor->keep(std::move(text_)) : warn(text_);
  }

  void note(int rank, std::string_view what) { keep(concat("rank ", rank, " refused ", what)); }

  [[nodiscard]] bool is_pending() const noexcept { return is_pending_; }

  /// Whether any slot of this process has ever held an error.
  [[nodiscard]] static bool has_any_occurred() noexcept { return has_any_occurred_; }

  /// Throws the first error since it last threw, if there is one.
  void report() {
    if (!is_pending_) return;
    const std::scoped_lock lock(mutex_);
    if (is_pending_.exchange(false)) throw RemoteError(text_);
  }

  std::shared_ptr<RemoteErrorSlot> successor;

 private:
  void keep(std::string text) noexcept {
    const std::scoped_lock lock(mutex_);
    if (is_pending_) return;
    text_ = std::move(text);
    has_any_occurred_ = true;
    is_pending_ = true;
  }

  static inline std::atomic<bool> has_any_occurred_ = false;

  std::mutex mutex_;
  std::atomic<bool> is_pending_ = false;
  std::string text_;
};

}  // namespace transom::detail
