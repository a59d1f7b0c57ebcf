#include "cuda/transport/staging/proxy.hpp"

#include "mpi/runtime/backoff.hpp"
#include "mpi/runtime/failure.hpp"
#include "mpi/runtime/threads.hpp"

#include <functional>

namespace transom::detail::gpu {

Proxy::Proxy(std::chrono::nanoseconds timeout) : timeout_(timeout), thread_([this] { run(); }) {}

void Proxy::add(ChunkQueue& chunk_queue) {
  const std::scoped_lock lock(mutex_);
  chunk_queues_.push_back(&chunk_queue);
}

void Proxy::wake() {
  {
    const std::scoped_lock lock(mutex_);
    has_news_ = true;
  }
  woken_.notify_one();
}

std::vector<std::pair<const ChunkQueue*, std::uint64_t>> Proxy::workload() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<const ChunkQueue*, std::uint64_t>> loads;
  loads.reserve(chunk_queues_.size());
  for (const ChunkQueue* chunk_queue : chunk_queues_)
    loads.emplace_back(chunk_queue, chunk_queue->pushed());
  return loads;
}

void Proxy::stop() noexcept {
  stopping_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void Proxy::run() {
  try {
    become_library_thread("gates");
    std::vector<ChunkQueue*> busy;
    for (Backoff backoff; !stopping_; backoff.pause_after_mpi()) {
      std::erase_if(busy, std::mem_fn(&ChunkQueue::is_idle));
      std::unique_lock lock(mutex_);
      if (busy.empty()) woken_.wait(lock, [this] { return has_news_; });
      if (std::exchange(has_news_, false)) busy = chunk_queues_;
      lock.unlock();
      for (ChunkQueue* chunk_queue : busy) {
        if (chunk_queue->advance()) backoff = {};
        if (timeout_.count() > 0) chunk_queue->fail_if_still_for(timeout_);
      }
    }
  } catch (const std::exception& error) {
    end_job("the thread that opens gates failed", error.what());
  }
}

}  // namespace transom::detail::gpu
