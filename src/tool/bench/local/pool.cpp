#include "core/text.hpp"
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

/// What one thread does: it replaces one of its live blocks at random, over and over.
struct Script {
  struct Step {
    std::uint32_t slot;
    std::uint32_t bytes;
  };

  Script(std::size_t live, unsigned seed) : steps(operations) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> doublings(6, 20);
    for (Step& step : steps) {
      step = {static_cast<std::uint32_t>(random() % live),
              static_cast<std::uint32_t>(std::exp2(doublings(random)))};
    }
  }

  std::vector<Step> steps;
};

/// `allocate(bytes)` returns an owner. The blocks are not touched, so this times the allocator
/// alone.
template <class Allocate>
Entry entry_for(const char* name, std::size_t threads, std::size_t live, Allocate allocate) {
  return {name, [=] {
            std::barrier start(static_cast<std::ptrdiff_t>(threads));
            std::vector<Seconds> times(threads);
            const auto work = [&](std::size_t thread) {
              const Script script(live, static_cast<unsigned>(thread));
              std::vector<decltype(allocate(1))> blocks(live);
              const auto play = [&] {
                for (const Script::Step& step : script.steps) {
                  blocks[step.slot] = {};
                  blocks[step.slot] = allocate(step.bytes);
                }
              };
              play();  // until all slots are live, and this new thread's caches are warm
              start.arrive_and_wait();
              times[thread] = timed(play);
            };
            std::vector<std::jthread> team;
            for (std::size_t thread = 0; thread < threads; ++thread)
              team.emplace_back(work, thread);
            team.clear();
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

auto by_pool_over(Area& upstream) {
  return [pool = std::make_shared<PoolArea>(upstream)](std::size_t bytes) {
    return pool->allocate<std::byte>(bytes);
  };
}

Contest pool_contest(std::size_t threads, std::size_t live) {
  return {detail::concat(threads, threads == 1 ? " thread, " : " threads, ", live, " live"), [=] {
            HostArea host;
            // It pools every size, as by default it would hand the larger ones on to malloc.
            const auto standard = std::make_shared<std::pmr::synchronized_pool_resource>(
                std::pmr::pool_options{0, std::size_t{1} << 20U});
            const auto by_malloc = [](std::size_t bytes) {
              std::unique_ptr<void, Free> block(std::malloc(bytes));
              if (!block) throw OutOfMemory("malloc has failed");
              return block;
            };
            const auto by_standard = [standard](std::size_t bytes) {
              return std::unique_ptr<void, Deallocate>(standard->allocate(bytes),
                                                       {standard.get(), bytes});
            };
            Entry crowded = entry_for("10x as many", threads, 10 * live, by_pool_over(host));
            crowded.family = report::Family::variant;
            return std::vector{entry_for("Transom", threads, live, by_pool_over(host)),
                               entry_for("malloc", threads, live, by_malloc),
                               entry_for("pmr pool", threads, live, by_standard), crowded};
          }};
}

}  // namespace

LocalPattern pool_pattern() {
  return {
      "pool",
      "drop a block and allocate another, of 64 B to 1 MiB",
      Unit::nanoseconds,
      {pool_contest(1, 100), pool_contest(1, 1000), pool_contest(2, 100), pool_contest(2, 1000)}};
}

}  // namespace transom::bench
