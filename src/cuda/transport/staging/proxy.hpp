#pragma once

#include "cuda/transport/staging/chunk_queue.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace transom::detail::gpu {

/// The thread that opens gates, by advancing chunk queues. It never calls CUDA, and takes no lock
/// that is held across a CUDA call. It sleeps while all queues are idle.
class Proxy {
 public:
  explicit Proxy(std::chrono::nanoseconds timeout);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() { stop(); }

  /// The queue must live until the thread has stopped.
  void add(ChunkQueue& chunk_queue);

  /// Call this after pushing a chunk to a queue.
  void wake();

  /// Returns each queue, with the number of chunks pushed to it so far.
  [[nodiscard]] std::vector<std::pair<const ChunkQueue*, std::uint64_t>> workload();

  void stop() noexcept;
  [[nodiscard]] bool is_running() const noexcept { return !stopping_; }

 private:
  void run();

  std::chrono::nanoseconds timeout_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<ChunkQueue*> chunk_queues_;
  bool has_news_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace transom::detail::gpu
