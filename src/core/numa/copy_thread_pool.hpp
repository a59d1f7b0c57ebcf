#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/util/completion_source.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace transom::detail {

/// The worker threads of a LocalEngine, and their queue of pieces of copies.
class CopyThreadPool final : public CompletionSource {
 public:
  explicit CopyThreadPool(std::size_t workers);
  ~CopyThreadPool() override { stop(); }

  [[nodiscard]] std::size_t size() const noexcept { return threads_.size(); }

  /// Queues a copy whose sides do not overlap. Blocks while too many requests are unfinished.
  [[nodiscard]] SequenceNumber add(const CopyPlan& plan);
  void flush();

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override { wait(rank, sequence); }

 private:
  struct Piece {
    CopyPlan plan;
    SequenceNumber sequence;
  };

  using Lock = std::unique_lock<std::mutex>;

  void work();
  void stop() noexcept;
  void run_one(Lock& lock);
  [[nodiscard]] bool is_complete(SequenceNumber sequence) const;

  template <class Done>
  void help_until(Lock& lock, Done is_done, SequenceNumber latest = UINT64_MAX);

  std::mutex mutex_;
  std::condition_variable has_pieces_;
  std::condition_variable has_finished_;
  std::deque<Piece> pieces_;
  std::deque<std::size_t> pieces_left_;  // for each request, from the oldest unfinished one
  SequenceNumber oldest_ = 1;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace transom::detail
