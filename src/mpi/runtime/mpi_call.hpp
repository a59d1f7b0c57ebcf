#pragma once

#include <transom/export.hpp>

#include <atomic>
#include <mutex>

namespace transom::detail {

/// Lives during each of the library's own MPI calls. The caller may hold a ProgressSource's lock,
/// so the progress hook does nothing meanwhile. At `MPI_THREAD_SERIALIZED` it also holds a mutex.
class TRANSOM_EXPORT MpiCall {
 public:
  [[gnu::always_inline]] MpiCall() noexcept {
    if (depth_++ == 0 && is_serialized_.load(std::memory_order_relaxed)) [[unlikely]] {
      lock_ = lock_mpi();
    }
  }
  MpiCall(const MpiCall&) = delete;
  MpiCall& operator=(const MpiCall&) = delete;
  [[gnu::always_inline]] ~MpiCall() {
    if (lock_ != nullptr) [[unlikely]] {
      lock_->unlock();
    }
    --depth_;
  }

  /// Whether this thread is in such a call.
  [[nodiscard]] static bool is_under_way() noexcept { return depth_ != 0; }

  static void serialize_all() noexcept { is_serialized_ = true; }

 private:
  [[nodiscard]] static std::mutex* lock_mpi() noexcept;

  TRANSOM_STATIC_TLS static constinit thread_local unsigned depth_;
  static std::atomic<bool> is_serialized_;
  std::mutex* lock_ = nullptr;  // if it holds one
};

}  // namespace transom::detail
