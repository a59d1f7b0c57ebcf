#include "core/util/text.hpp"
#include "tool/bench/local/local_case.hpp"

#include <transom/core.hpp>

#include <barrier>
#include <cmath>
#include <cstdlib>
#include <memory_resource>
#include <random>
#include <thread>

namespace transom::bench {
namespace {

constexpr std::size_t operations = 100'000;

/// The allocations of one thread. Each step replaces a random one of its live blocks.
struct AllocTrace {
  struct Step {
    std::uint32_t slot;
    std::uint32_t bytes;
  };

  AllocTrace(std::size_t live, unsigned seed) : steps(operations) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> doublings(6, 20);
    for (Step& step : steps) {
      step = {static_cast<std::uint32_t>(random() % live),
              static_cast<std::uint32_t>(std::exp2(doublings(random)))};
    }
  }

  std::vector<Step> steps;
};

/// `allocate(bytes)` returns an owner of a block. Blocks are never touched, so only it is timed.
template <class Allocate>
LocalVariant entry_for(const char* name, std::size_t threads, std::size_t live, Allocate allocate) {
  return {name, [=] {
            std::barrier start(static_cast<std::ptrdiff_t>(threads));
            std::vector<Seconds> times(threads);
            const auto work = [&](std::size_t thread) {
              const AllocTrace trace(live, static_cast<unsigned>(thread));
              std::vector<decltype(allocate(1))> blocks(live);
              const auto replay = [&] {
                for (const AllocTrace::Step& step : trace.steps) {
                  blocks[step.slot] = {};
                  blocks[step.slot] = allocate(step.bytes);
                }
              };
              replay();  // This fills all slots, and warms the new thread's caches.
              start.arrive_and_wait();
              times[thread] = timed(replay);
            };
            std::vector<std::jthread> workers;
            for (std::size_t thread = 0; thread < threads; ++thread)
              workers.emplace_back(work, thread);
            workers.clear();
            return std::ranges::max(times) / operations;
          }};
}

struct Free {
  void operator()(void* block) const { std::free(block); }
};

struct Deallocate {
  void operator()(void* block) const { resource->deallocate(block, bytes); }

  std::pmr::memory_resource* resource = nullptr;
  std::size_t bytes = 0;
};

auto pool_allocator(Area& upstream) {
  return [pool = std::make_shared<PoolArea>(upstream)](std::size_t bytes) {
    return pool->allocate<std::byte>(bytes);
  };
}

LocalCase pool_case(std::size_t threads, std::size_t live) {
  return {detail::concat(threads, threads == 1 ? " thread, " : " threads, ", live, " live"), [=] {
            HostArea host;
            // The options make it pool every size. By default it passes large ones on to malloc.
            const auto standard = std::make_shared<std::pmr::synchronized_pool_resource>(
                std::pmr::pool_options{0, std::size_t{1} << 20U});
            const auto with_malloc = [](std::size_t bytes) {
              std::unique_ptr<void, Free> block(std::malloc(bytes));
              if (!block) throw OutOfMemory("malloc has failed");
              return block;
            };
            const auto with_pmr = [standard](std::size_t bytes) {
              return std::unique_ptr<void, Deallocate>(standard->allocate(bytes),
                                                       {standard.get(), bytes});
            };
            LocalVariant more_blocks =
                entry_for("10x as many", threads, 10 * live, pool_allocator(host));
            more_blocks.family = report::Family::other_workload;
            return std::vector{entry_for("Transom", threads, live, pool_allocator(host)),
                               entry_for("malloc", threads, live, with_malloc),
                               entry_for("pmr pool", threads, live, with_pmr), more_blocks};
          }};
}

}  // namespace

LocalPattern pool_pattern() {
  return {"pool",
          "free a block and allocate another, of 64 B to 1 MiB",
          Unit::nanoseconds,
          {pool_case(1, 100), pool_case(1, 1000), pool_case(2, 100), pool_case(2, 1000)}};
}

}  // namespace transom::bench
