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

/// What an engine then throws.
class RemoteError final : public Error {
 public:
  using Error::Error;
};

/// Why a target refused one of an engine's requests, on its way from the thread that served the
/// answer to the engine. If the engine has gone without hearing of it, it passes to the heir,
/// and without one it becomes a warning.
class RemoteErrorSlot {
 public:
  RemoteErrorSlot() = default;
  RemoteErrorSlot(const RemoteErrorSlot&) = delete;
  RemoteErrorSlot& operator=(const RemoteErrorSlot&) = delete;
  ~RemoteErrorSlot() {
    if (is_pending_) successor ? successor->keep(std::move(text_)) : warn(text_);
  }

  void note(int rank, std::string_view what) { keep(concat("rank ", rank, " refused ", what)); }

  [[nodiscard]] bool is_pending() const noexcept { return is_pending_; }

  /// Whether the process has ever had one.
  [[nodiscard]] static bool has_any_come() noexcept { return has_any_come_; }

  /// Throws for the first refusal since it last did.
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
    has_any_come_ = true;
    is_pending_ = true;
  }

  static inline std::atomic<bool> has_any_come_ = false;

  std::mutex mutex_;
  std::atomic<bool> is_pending_ = false;
  std::string text_;
};

}  // namespace transom::detail
