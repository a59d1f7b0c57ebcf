#pragma once

#include <transom/export.hpp>

#include <atomic>
#include <mutex>

namespace transom::detail {

/// Lives for each of the library's own calls into MPI. Their callers may hold a service's lock, so
/// the ProgressHook stands back meanwhile. At `MPI_THREAD_SERIALIZED` threads also take turns.
class TRANSOM_EXPORT MpiCall {
 public:
  MpiCall() noexcept {
    if (depth_++ == 0 && is_serialized_.load(std::memory_order_relaxed)) turn_ = take_turn();
  }
  MpiCall(const MpiCall&) = delete;
  MpiCall& operator=(const MpiCall&) = delete;
  ~MpiCall() { --depth_; }

  /// On this thread.
  [[nodiscard]] static bool is_under_way() noexcept { return depth_ != 0; }

  static void serialize_all() noexcept { is_serialized_ = true; }

 private:
  [[nodiscard]] static std::unique_lock<std::mutex> take_turn() noexcept;

  [[gnu::tls_model("initial-exec")]] static constinit thread_local unsigned depth_;
  static std::atomic<bool> is_serialized_;
  std::unique_lock<std::mutex> turn_;
};

}  // namespace transom::detail
