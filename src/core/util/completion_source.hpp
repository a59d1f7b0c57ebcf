#pragma once

#include "core/util/shards.hpp"

#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace transom::detail {

/// What a Request asks about its ticket. A request finds its tracker by a serial number, and so
/// owns nothing: a tracker may go only once its requests are complete.
class Tracker {
 public:
  Tracker();
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  virtual ~Tracker();

  /// Lets requests find a tracker, on any thread, for as long as it lives.
  static void list(const std::shared_ptr<Tracker>& tracker);
  [[nodiscard]] static std::shared_ptr<Tracker> find(std::uint64_t serial);

  /// Never 0, and never used again in this process.
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }

  [[nodiscard]] Request request(int rank, Ticket ticket) const noexcept {
    return ticket == 0 ? Request() : Access::make<Request>(serial_, rank, ticket);
  }

  /// As Request's. Once the area is closed, every ticket is complete.
  [[nodiscard]] virtual bool test(int rank, Ticket ticket) = 0;
  virtual void wait(int rank, Ticket ticket) = 0;
  virtual void wait_source(int rank, Ticket ticket) = 0;

  /// Throws Error, once, if a target is known to have refused one of its requests. This alone is
  /// called without the lock.
  virtual void report_refusal() {}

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
