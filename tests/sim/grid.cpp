#include "sim/grid.hpp"

#include "sim/kernels.hpp"

#include <algorithm>

namespace transom::sim {

bool Grid::resume(Bus& bus) {
  running_ = this;
  bus_ = &bus;
  gridDim = blocks_;
  blockDim = threads_;
  resident_.remove_if([this](Block& block) { return advance(block); });
  while (waiting_blocks_ > 0 && resident_.size() < resident_blocks) {
    if (advance(resident_.emplace_back(Block{--waiting_blocks_, threads_}))) resident_.pop_back();
  }
  return resident_.empty();
}

/// Returns whether the block has ended.
bool Grid::advance(Block& block) {
  block_ = &block;
  blockIdx.x = block.index;
  while (true) {
    for (const Thread& thread : std::exchange(block.stopped, {})) {
      threadIdx.x = thread.index;
      thread.is_at_barrier ? block.stopped.push_back(thread) : run_thread(block, *thread.fiber);
    }
    while (block.waiting_threads > 0)
      run_thread(block, Fiber::start([this, &block] { run_waiting_threads(block); }));
    if (block.stopped.empty()) return true;
    if (!std::ranges::all_of(block.stopped, &Thread::is_at_barrier)) return false;
    block.outcome = std::exchange(block.votes, false);
    for (Thread& thread : block.stopped) thread.is_at_barrier = false;
  }
}

void Grid::run_thread(Block& block, Fiber& fiber) {
  if (!fiber.resume()) block.stopped.push_back({&fiber, threadIdx.x, has_reached_barrier_});
  if (fault_) throw Fault(*fault_);
}

/// Threads that never stop share one fiber.
void Grid::run_waiting_threads(Block& block) {
  try {
    while (block.waiting_threads > 0) {
      threadIdx.x = --block.waiting_threads;
      body_();
    }
  } catch (const Fault& fault) {
    fault_ = fault;
  }
}

void Grid::relax() {
  has_reached_barrier_ = false;
  Fiber::yield();
}

bool Grid::synchronize_block(bool vote) {
  block_->votes = block_->votes || vote;
  has_reached_barrier_ = true;
  Fiber::yield();
  return block_->outcome;
}

}  // namespace transom::sim
