#pragma once

#include "core/util/arithmetic.hpp"
#include "core/util/shards.hpp"

#include <transom/area/area.hpp>

#include <memory_resource>
#include <mutex>
#include <unordered_map>

namespace transom::detail {

/// A source that caches freed blocks in each shard. The AllocationTable shares its locks, so a
/// cached block costs only one lock to allocate or free. Other blocks use `acquire` and `release`.
class CachingSource : public MemorySource {
 public:
  [[nodiscard]] virtual SpinLock& lock_of(std::size_t shard) noexcept = 0;

  /// The caller of these two holds `lock_of(shard)`.
  [[nodiscard]] virtual std::byte* try_reuse(std::size_t shard, std::size_t bytes,
                                             std::size_t alignment) noexcept = 0;
  [[nodiscard]] virtual bool try_keep(std::size_t shard, std::byte* memory, std::size_t bytes,
                                      std::size_t alignment) noexcept = 0;
};

/// A local area's source, and the records of its live buffers. Any thread may call it.
///
/// Buffers hold no reference count, because all threads would contend for its cache line. Instead
/// the table deletes itself once its last `shared_ptr` is gone and every shard is empty.
class AllocationTable final : public std::pmr::memory_resource {
 public:
  [[nodiscard]] static std::shared_ptr<AllocationTable> open(std::shared_ptr<MemorySource> source);

  /// `bytes` must be at least 1.
  [[nodiscard]] AllocationPtr allocate_record(std::size_t bytes, std::size_t alignment,
                                              std::string_view name);
  static void deallocate(AllocationRecord& record) noexcept;

  [[nodiscard]] MemorySource& source() const noexcept { return *source_; }
  [[nodiscard]] AreaStatistics statistics();
  [[nodiscard]] std::vector<LiveBuffer> live_buffers();

 private:
  struct Shard;

  struct alignas(cache_line) Entry : AllocationRecord {
    Shard* shard = nullptr;
    Entry* next_spare = nullptr;
    std::unique_ptr<std::string> name;  // null until the entry first has a name
    std::uint32_t alignment = 0;
    bool is_live = false;
  };
  static_assert(sizeof(Entry) == cache_line && largest_alignment <= UINT32_MAX);

  /// Entries are allocated in groups, so that many live buffers touch few cache lines and pages.
  struct alignas(128) Page {
    std::array<Entry, 32> entries;
  };

  struct alignas(128) Shard {
    SpinLock own_lock;
    SpinLock* lock = &own_lock;
    AllocationTable* table = nullptr;
    std::size_t index = 0;
    bool is_closed = false;
    Entry* spare = nullptr;
    AreaStatistics statistics;
    std::vector<std::unique_ptr<Page>> pages;
  };

  explicit AllocationTable(std::shared_ptr<MemorySource> source);

  /// The caller of these two holds the shard's lock.
  static void add_page(Shard& shard);
  [[nodiscard]] Entry& add_entry(Shard& shard, const AllocationRecord& record,
                                 std::size_t alignment, std::string_view name);
  void close() noexcept;
  void release_reference() noexcept;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::shared_ptr<MemorySource> source_;
  CachingSource* cache_;  // the source if it caches, or else null
  bool on_device_;
  const bool* is_valid_;
  std::array<Shard, shard_count> shards_;
  // One until the table is closed, and then one for each shard that still has live buffers.
  std::atomic<std::size_t> references_ = 1;

  std::mutex pmr_mutex_;
  std::unordered_map<void*, AllocationPtr> pmr_records_;
};

}  // namespace transom::detail
