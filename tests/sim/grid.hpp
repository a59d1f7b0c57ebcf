#pragma once

#include "sim/fiber.hpp"
#include "sim/memory.hpp"

#include <functional>
#include <list>
#include <optional>
#include <vector>

namespace transom::sim {

/// One run of a kernel. Its threads take turns, last first, and each runs until it ends, spins or
/// reaches a barrier. Only a few blocks are resident at a time, and one that spins keeps its place.
class Grid {
 public:
  static constexpr std::size_t resident_blocks = 4;

  Grid(unsigned blocks, unsigned threads, std::function<void()> body)
      : blocks_(blocks), threads_(threads), waiting_blocks_(blocks), body_(std::move(body)) {}

  /// Returns true once all threads have ended, and false if some spin. Throws Fault.
  bool resume(Bus& bus);

  /// These are for the thread that is running.
  [[nodiscard]] static Grid& running() { return *running_; }
  [[nodiscard]] Bus& bus() const { return *bus_; }
  void relax();
  bool synchronize_block(bool vote);

 private:
  struct Thread {
    Fiber* fiber;
    unsigned index;
    bool is_at_barrier;
  };

  struct Block {
    unsigned index;
    unsigned waiting_threads;
    std::vector<Thread> stopped{};
    bool votes = false;
    bool outcome = false;  ///< Of the latest barrier.
  };

  bool advance(Block& block);
  void run_thread(Block& block, Fiber& fiber);
  void run_waiting_threads(Block& block);

  static inline Grid* running_ = nullptr;

  unsigned blocks_;
  unsigned threads_;
  unsigned waiting_blocks_;
  std::function<void()> body_;
  std::list<Block> resident_;
  Block* block_ = nullptr;
  Bus* bus_ = nullptr;
  bool has_reached_barrier_ = false;
  std::optional<Fault> fault_;
};

}  // namespace transom::sim
