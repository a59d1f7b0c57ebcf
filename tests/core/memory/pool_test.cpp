#include "support/matchers.hpp"
#include "support/random_views.hpp"

#include <transom/core.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <thread>

namespace transom::test {
namespace {

constexpr std::size_t one_mib = 1U << 20U;

/// Addresses that nothing may touch, as a device's.
struct Unreachable final : MemorySource {
  std::byte* acquire(std::size_t bytes, std::size_t /*alignment*/) override {
    return detail::to_pointer(std::exchange(next, next + bytes + 64));
  }
  void release(std::byte* /*memory*/, std::size_t /*bytes*/,
               std::size_t /*alignment*/) noexcept override {}
  [[nodiscard]] bool is_on_device() const noexcept override { return true; }

  std::uintptr_t next = 64;
};

std::size_t random_size(Random& random, std::size_t doublings) {
  return 1 + below(random, std::size_t{2} << below(random, doublings));
}

// The model: live ranges never overlap, lie in the upstream's blocks, and all of it can be had
// again.
TEST(Pools, MatchAModelUnderRandomOperations) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    Random random(seed);
    Area upstream(std::make_shared<Unreachable>());
    PoolArea pool(upstream, {.limit = 64 * one_mib});
    std::map<std::uintptr_t, Buffer<char>> live;
    std::size_t in_use = 0;
    for (int step = 0; step < 4000; ++step) {
      if (below(random, 500) == 0) pool.trim();
      if (!live.empty() && (below(random, 100) < 48 || in_use > 16 * one_mib)) {
        const auto victim = std::next(live.begin(), static_cast<long>(below(random, live.size())));
        in_use -= victim->second.size();
        live.erase(victim);
        continue;
      }
      const std::size_t alignment =
          below(random, 4) == 0 ? std::size_t{1} << below(random, 14) : 64;
      Buffer<char> buffer = pool.allocate<char>(random_size(random, 22), {.alignment = alignment});
      const std::uintptr_t first = detail::address_of(buffer.data());
      const std::uintptr_t end = first + buffer.size();
      const auto after = live.lower_bound(first);
      ASSERT_EQ(first % alignment, 0U);
      ASSERT_TRUE(after == live.end() || end <= after->first);
      ASSERT_TRUE(after == live.begin() ||
                  std::prev(after)->first + std::prev(after)->second.size() <= first);
      ASSERT_TRUE(std::ranges::any_of(upstream.live_buffers(), [&](const LiveBuffer& block) {
        return detail::address_of(block.address) <= first &&
               end <= detail::address_of(block.address) + block.bytes;
      }));
      in_use += buffer.size();
      live.emplace(first, std::move(buffer));
      ASSERT_EQ(pool.statistics().bytes_in_use, in_use);
      ASSERT_EQ(pool.bytes_reserved(), upstream.statistics().bytes_in_use);
    }
    live.clear();
    EXPECT_EQ(pool.allocate<char>(64 * one_mib).size(), 64 * one_mib);
    pool.trim();
    EXPECT_EQ(upstream.statistics().buffers, 0U);
  }
}

TEST(Pools, KeepToTheirLimitAndNameIt) {
  HostArea host;
  PoolArea pool(host, {.limit = one_mib});
  std::vector<Buffer<char>> small(1024);
  for (auto& buffer : small) buffer = pool.allocate<char>(1024);
  EXPECT_ERROR(OutOfMemory, pool.allocate<char>(1, {.name = "extra"}), "limit is 1 MiB", "extra");
  small.clear();
  EXPECT_EQ(pool.allocate<char>(one_mib).size(), one_mib);
  EXPECT_EQ(host.statistics().allocations, 1U);
}

TEST(Pools, DoNotPileUpBlocksAsSizesRise) {
  Area upstream(std::make_shared<Unreachable>());
  PoolArea pool(upstream);
  for (std::size_t size = 2; size <= 200; size += 2)
    static_cast<void>(pool.allocate<char>(size * one_mib));
  EXPECT_EQ(pool.bytes_reserved(), 200 * one_mib);
}

/// Leaves that many blocks of 1 MiB in the calling thread's cache, and says where they are.
std::set<std::uintptr_t> use_blocks(PoolArea& pool, std::size_t count) {
  std::vector<Buffer<char>> buffers(count);
  std::set<std::uintptr_t> places;
  for (auto& buffer : buffers) {
    buffer = pool.allocate<char>(one_mib);
    places.insert(detail::address_of(buffer.data()));
  }
  return places;
}

TEST(Pools, LetEachThreadKeepItsShareWhenTheyGrow) {
  Area upstream(std::make_shared<Unreachable>());
  PoolArea pool(upstream);
  const auto own = use_blocks(pool, 40);
  std::jthread([&] { use_blocks(pool, 40); }).join();
  const auto large = pool.allocate<char>(200 * one_mib);
  EXPECT_EQ(use_blocks(pool, 40), own);
}

TEST(Pools, JoinWhatAThreadKeepsBeyondItsShareBeforeTheyGrow) {
  Area upstream(std::make_shared<Unreachable>());
  PoolArea pool(upstream);
  use_blocks(pool, 100);
  const auto large = pool.allocate<char>(200 * one_mib);
  EXPECT_EQ(pool.bytes_reserved(), 200 * one_mib);
}

TEST(Pools, HandWhatAnEndedThreadKeptToTheNext) {
  Area upstream(std::make_shared<Unreachable>());
  PoolArea pool(upstream);
  std::array<std::set<std::uintptr_t>, 2> places;
  for (auto& used : places) std::jthread([&] { used = use_blocks(pool, 8); }).join();
  EXPECT_EQ(places[0], places[1]);
}

TEST(Pools, TakeWhatASmallUpstreamHas) {
  HostArea host;
  PoolArea small(host, {.limit = 300'000});
  PoolArea pool(small);
  EXPECT_EQ(pool.allocate<char>(1000).size(), 1000U);
}

TEST(Pools, ServeThreadsThatDropEachOthersBuffers) {
  HostArea host;
  PoolArea pool(host);
  std::mutex mutex;
  std::array<Buffer<unsigned>, 64> shelf;
  const auto work = [&](unsigned seed) {
    Random random(seed);
    for (unsigned step = 0; step < 5000; ++step) {
      Buffer<unsigned> buffer = pool.allocate<unsigned>(random_size(random, 12));
      std::ranges::fill(buffer.span(), static_cast<unsigned>(buffer.size()));
      if (step % 1000 == 0) pool.trim();
      {
        const std::scoped_lock lock(mutex);
        std::swap(buffer, shelf.at(below(random, shelf.size())));
      }
      ASSERT_EQ(std::ranges::count(buffer.span(), buffer.size()), buffer.size());
    }
  };
  { const std::array threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)}; }
  EXPECT_EQ(pool.statistics().buffers, shelf.size());
  EXPECT_LE(pool.bytes_reserved(), 8 * one_mib);
}

TEST(Pools, SaySoWhenAssignedAnotherKindOfArea) {
  HostArea host;
  PoolArea pool(host);
  static_cast<Area&>(pool) = HostArea();
  EXPECT_EQ(pool.allocate<int>(3).size(), 3U);
  EXPECT_ERROR(InvalidState, pool.trim(), "another kind");
}

}  // namespace
}  // namespace transom::test
