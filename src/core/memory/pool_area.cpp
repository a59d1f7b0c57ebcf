#include "core/memory/allocation_table.hpp"
#include "core/memory/slabs.hpp"
#include "core/memory/sources.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/shards.hpp"
#include "core/util/text.hpp"

#include <transom/area/pool_area.hpp>
#include <transom/error.hpp>

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace transom {
namespace detail {
namespace {

constexpr std::size_t largest_cached = mib;

/// A few blocks of each size class add up to this in one thread's cache. Merging a smaller cache
/// would only make the pool split the same blocks again.
constexpr std::size_t least_worth_merging = 48 * mib;

struct SizeClass {
  std::size_t index;
  std::size_t bytes;
};

/// There are four size classes for each power of two, all in whole cache lines.
constexpr SizeClass class_of(std::size_t bytes) noexcept {
  const std::size_t last_line = (bytes - 1) / cache_line;
  const std::size_t shift = bits_in(last_line | 4U) - 3;
  const std::size_t step = last_line >> shift;
  return {4 * shift + step, ((step + 1) << shift) * cache_line};
}

constexpr bool is_cacheable(std::size_t bytes, std::size_t alignment) noexcept {
  return bytes <= largest_cached && alignment <= cache_line;
}

Slabs::Upstream upstream_of(const std::shared_ptr<AllocationTable>& upstream, std::size_t limit) {
  const auto allocate = [upstream](std::size_t bytes) {
    std::shared_ptr<AllocationRecord> block =
        upstream->allocate_record(bytes, cache_line, "a pool's block");
    return Slabs::Memory(block->memory, [block](std::byte*) {});
  };
  return {allocate, cache_line, 2 * mib, cache_line, limit};
}

/// Each thread caches the small blocks that it frees, by size class. It takes the lock of the slabs
/// only if its cache has no block of the right class.
class Pool final : public CachingSource, public RevocableSource {
 public:
  Pool(const std::shared_ptr<AllocationTable>& upstream, std::size_t limit)
      : on_device_(upstream->source().is_on_device()),
        validity_(validity_of(upstream->source())),
        slabs_(upstream_of(upstream, limit)) {}

  SpinLock& lock_of(std::size_t shard) noexcept override { return caches_[shard].lock; }

  std::byte* try_reuse(std::size_t shard, std::size_t bytes,
                       std::size_t alignment) noexcept override {
    if (!is_cacheable(bytes, alignment)) return nullptr;
    const SizeClass size = class_of(bytes);
    std::vector<std::byte*>& blocks = caches_[shard].by_class[size.index];
    if (blocks.empty()) return nullptr;
    caches_[shard].bytes -= size.bytes;
    std::byte* const block = blocks.back();
    blocks.pop_back();
    return block;
  }

  bool try_keep(std::size_t shard, std::byte* memory, std::size_t bytes,
                std::size_t alignment) noexcept override {
    if (!is_cacheable(bytes, alignment)) return false;
    const SizeClass size = class_of(bytes);
    try {
      caches_[shard].by_class[size.index].push_back(memory);
    } catch (const std::bad_alloc&) {
      return false;
    }
    caches_[shard].bytes += size.bytes;
    return true;
  }

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    if (!is_cacheable(bytes, alignment)) return take_from_slabs(bytes, alignment);
    try {
      return take_from_slabs(class_of(bytes).bytes, alignment);
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(concat(without_prefix(error.what()), ". The request was for ", bytes,
                               " bytes, which the pool rounds up"));
    }
  }

  void release(std::byte* memory, std::size_t /*bytes*/,
               std::size_t /*alignment*/) noexcept override {
    const std::scoped_lock lock(mutex_);
    return_to_slabs(memory);
  }

  [[nodiscard]] bool is_on_device() const noexcept override { return on_device_; }

  [[nodiscard]] std::shared_ptr<const bool> validity() const override { return validity_; }

  std::size_t bytes_reserved() {
    const std::scoped_lock lock(mutex_);
    return slabs_.bytes();
  }

  void trim() {
    const std::scoped_lock lock(mutex_);
    empty_caches();
    slabs_.free_empty();
  }

 private:
  struct alignas(128) Cache {
    SpinLock lock;
    std::size_t bytes = 0;
    std::array<std::vector<std::byte*>, class_of(largest_cached).index + 1> by_class;
  };

  std::byte* take_from_slabs(std::size_t bytes, std::size_t alignment) {
    const std::scoped_lock lock(mutex_);
    auto piece = slabs_.take(bytes, alignment);
    if (!piece && are_caches_worth_merging()) {
      empty_caches();
      piece = slabs_.take(bytes, alignment);
    }
    if (!piece) slabs_.free_empty();  // they are too small, and rising sizes would pile them up
    if (!piece) piece = slabs_.take_growing(bytes, alignment, [this] { empty_caches(); });
    pieces_.emplace(piece->address, *piece);
    return to_pointer(piece->address);
  }

  void return_to_slabs(std::byte* memory) {
    slabs_.release(pieces_.extract(address_of(memory)).mapped());
  }

  bool are_caches_worth_merging() {
    std::size_t bytes = 0;
    std::size_t holders = 0;
    for (Cache& cache : caches_) {
      const std::scoped_lock lock(cache.lock);
      bytes += cache.bytes;
      if (cache.bytes != 0) ++holders;
    }
    return bytes > std::max(slabs_.bytes() / 2, holders * least_worth_merging);
  }

  void empty_caches() {
    for (Cache& cache : caches_) {
      const std::scoped_lock lock(cache.lock);
      for (auto& blocks : cache.by_class) {
        for (std::byte* block : blocks) return_to_slabs(block);
        blocks.clear();
      }
      cache.bytes = 0;
    }
  }

  bool on_device_;
  std::shared_ptr<const bool> validity_;
  std::array<Cache, shard_count> caches_;
  std::mutex mutex_;
  Slabs slabs_;
  std::unordered_map<std::uintptr_t, Slabs::Suballocation> pieces_;  // in use, or in a cache
};

}  // namespace
}  // namespace detail

std::shared_ptr<MemorySource> PoolArea::over(Area& upstream, const PoolAreaOptions& options) {
  return std::make_shared<detail::Pool>(detail::Access::inside(upstream), options.limit);
}

std::size_t PoolArea::bytes_reserved() const {
  return detail::source_as<detail::Pool>(source()).bytes_reserved();
}

void PoolArea::trim() { detail::source_as<detail::Pool>(source()).trim(); }

}  // namespace transom
