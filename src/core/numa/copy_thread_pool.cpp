#include "core/numa/copy_thread_pool.hpp"

#include "core/copy/copy.hpp"
#include "core/numa/topology.hpp"
#include "core/util/arithmetic.hpp"

#include <algorithm>

namespace transom::detail {
namespace {

constexpr std::size_t smallest_piece = 256 * kib;
constexpr std::size_t most_requests = 1024;

}  // namespace

CopyThreadPool::CopyThreadPool(std::size_t workers) {
  const auto topology = Topology::shared();
  const std::vector<unsigned> cores =
      topology->other_cores(topology->process_binding(), current_processor());
  try {
    for (std::size_t i = 0; i < workers; ++i) {
      threads_.emplace_back([this] { work(); });
      if (i < cores.size()) topology->bind(threads_.back().native_handle(), cores[i]);
    }
  } catch (const std::exception& error) {
    stop();
    throw Error(std::string("cannot start a local engine's workers: ") + error.what());
  }
}

SequenceNumber CopyThreadPool::add(const CopyPlan& plan) {
  // Split the copy among the workers and the thread that waits.
  const std::size_t limit = std::max(smallest_piece, divide_up(plan.bytes(), size() + 1));
  Lock lock(mutex_);
  help_until(lock, [this] { return pieces_left_.size() < most_requests; });
  const SequenceNumber sequence = oldest_ + pieces_left_.size();
  std::size_t& count = pieces_left_.emplace_back(0);
  try {
    plan.for_each_piece(limit, [&](const CopyPlan& piece) {
      pieces_.push_back({piece, sequence});
      ++count;
    });
  } catch (const std::bad_alloc&) {
    for (; count > 0; --count) pieces_.pop_back();
    pieces_left_.pop_back();
    throw;
  }
  lock.unlock();
  has_pieces_.notify_all();
  return sequence;
}

void CopyThreadPool::flush() {
  Lock lock(mutex_);
  help_until(lock, [this] { return pieces_left_.empty(); });
}

bool CopyThreadPool::test(int /*rank*/, SequenceNumber sequence) {
  const Lock lock(mutex_);
  return is_complete(sequence);
}

void CopyThreadPool::wait(int /*rank*/, SequenceNumber sequence) {
  Lock lock(mutex_);
  help_until(
      lock, [&] { return is_complete(sequence); }, sequence);
}

void CopyThreadPool::work() {
  for (Lock lock(mutex_);; run_one(lock)) {
    has_pieces_.wait(lock, [this] { return stopping_ || !pieces_.empty(); });
    if (pieces_.empty()) return;
  }
}

void CopyThreadPool::stop() noexcept {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  has_pieces_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void CopyThreadPool::run_one(Lock& lock) {
  const Piece piece = pieces_.front();
  pieces_.pop_front();
  lock.unlock();
  copy_apart(piece.plan);
  lock.lock();
  if (--pieces_left_[piece.sequence - oldest_] != 0) return;
  for (; !pieces_left_.empty() && pieces_left_.front() == 0; ++oldest_) pieces_left_.pop_front();
  has_finished_.notify_all();
}

bool CopyThreadPool::is_complete(SequenceNumber sequence) const {
  return sequence < oldest_ || pieces_left_[sequence - oldest_] == 0;
}

/// The caller helps with no request after `latest`, as that would only delay it.
template <class Done>
void CopyThreadPool::help_until(Lock& lock, Done is_done, SequenceNumber latest) {
  while (!is_done()) {
    if (!pieces_.empty() && pieces_.front().sequence <= latest) {
      run_one(lock);
    } else {
      has_finished_.wait(lock);
    }
  }
}

}  // namespace transom::detail
