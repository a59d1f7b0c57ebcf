#pragma once

#include "core/util/shards.hpp"

#include <transom/dma/request.hpp>
#include <transom/export.hpp>

#include <cstdint>
#include <memory>
#include <vector>

namespace transom::detail {

/// The object that a Request tests or waits on. A Request does not own its source, so a source may
/// be destroyed only once its requests are complete.
class TRANSOM_EXPORT CompletionSource {
 public:
  CompletionSource();
  CompletionSource(const CompletionSource&) = delete;
  CompletionSource& operator=(const CompletionSource&) = delete;
  virtual ~CompletionSource();

  /// Lets requests find `source`, on any thread, for as long as it lives.
  static void publish(const std::shared_ptr<CompletionSource>& source) noexcept;

  /// Returns null once the source is destroyed. It takes no lock but the slot's.
  [[nodiscard]] static std::shared_ptr<CompletionSource> find(CompletionSlot& slot,
                                                              std::uint32_t generation) noexcept;

  [[nodiscard]] Request request(int rank, SequenceNumber sequence) const noexcept {
    return sequence == 0 ? Request() : Access::make<Request>(&slot_, generation_, rank, sequence);
  }

  /// These implement Request's functions. Once the area is closed, every request is complete.
  [[nodiscard]] virtual bool test(int rank, SequenceNumber sequence) = 0;
  virtual void wait(int rank, SequenceNumber sequence) = 0;
  virtual void wait_source(int rank, SequenceNumber sequence) = 0;

  /// Throws Error, once, if a target is known to have refused one of this source's requests. It is
  /// the only virtual function that is called without the lock.
  virtual void throw_remote_error() {}

  /// Keeps a source whose requests stand for some of this one's, for as long as this one lives.
  void keep_alive(std::shared_ptr<CompletionSource> dependent) {
    dependents_.push_back(std::move(dependent));
  }

  /// Callers hold this lock. It does nothing until `share_among_threads` has said that threads
  /// other than the engine's may complete requests.
  void lock() noexcept {
    if (is_shared_) lock_.lock();
  }
  void unlock() noexcept {
    if (is_shared_) lock_.unlock();
  }

 protected:
  void share_among_threads() noexcept { is_shared_ = true; }

 private:
  CompletionSlot& slot_;
  std::uint32_t generation_;
  bool is_shared_ = false;
  SpinLock lock_;
  std::vector<std::shared_ptr<CompletionSource>> dependents_;
};

}  // namespace transom::detail
