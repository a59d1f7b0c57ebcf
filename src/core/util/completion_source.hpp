#pragma once

#include "core/util/shards.hpp"

#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace transom::detail {

/// What a Request asks about its ticket. A request finds its tracker by a serial number, and so
/// owns nothing: a tracker may go only once its requests are complete.
class CompletionSource {
 public:
  CompletionSource();
  CompletionSource(const CompletionSource&) = delete;
  CompletionSource& operator=(const CompletionSource&) = delete;
  virtual ~CompletionSource();

  /// Lets requests find a tracker, on any thread, for as long as it lives.
  static void list(const std::shared_ptr<CompletionSource>& source);
  [[nodiscard]] static std::shared_ptr<CompletionSource> find(std::uint64_t serial);

  /// Never 0, and never used again in this process.
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }

  [[nodiscard]] Request request(int rank, SequenceNumber sequence) const noexcept {
    return sequence == 0 ? Request() : Access::make<Request>(serial_, rank, sequence);
  }

  /// As Request's. Once the area is closed, every ticket is complete.
  [[nodiscard]] virtual bool test(int rank, SequenceNumber sequence) = 0;
  virtual void wait(int rank, SequenceNumber sequence) = 0;
  virtual void wait_source(int rank, SequenceNumber sequence) = 0;

  /// Throws Error, once, if a target is known to have refused one of its requests. This alone is
  /// called without the lock.
  virtual void throw_remote_error() {}

  /// Whoever calls a tracker holds its lock. That does nothing unless other threads than its
  /// engine's may complete its requests.
  void lock() noexcept {
    if (is_shared_) lock_.lock();
  }
  void unlock() noexcept {
    if (is_shared_) lock_.unlock();
  }

 protected:
  void share_among_threads() noexcept { is_shared_ = true; }

 private:
  std::uint64_t serial_;
  bool is_shared_ = false;
  SpinLock lock_;
};

}  // namespace transom::detail
