#pragma once

#include "cuda/transport/staging/chunk_queue.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace transom::detail::gpu {

/// The thread that opens gates, by advancing belts. It never calls CUDA, and takes no lock that is
/// held across a CUDA call. It sleeps while all belts are idle.
class Proxy {
 public:
  explicit Proxy(std::chrono::nanoseconds timeout);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() { stop(); }

  /// The belt must last until the thread has stopped.
  void add(ChunkQueue& chunk_queue);

  /// A belt has been given a chunk.
  void wake();

  /// Each belt, and how many chunks it has been given.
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
