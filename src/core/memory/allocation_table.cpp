#include "core/memory/allocation_table.hpp"

#include "core/memory/sources.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>
#include <new>

namespace transom::detail {

void AllocationDeleter::operator()(AllocationRecord* record) const noexcept {
  AllocationTable::deallocate(*record);
}

void throw_closed_source() {
  throw InvalidState("a buffer needs an area that close() or MPI_Finalize has already freed");
}

std::shared_ptr<AllocationTable> AllocationTable::open(std::shared_ptr<MemorySource> source) {
  return {new AllocationTable(std::move(source)), [](AllocationTable* table) { table->close(); }};
}

AllocationTable::AllocationTable(std::shared_ptr<MemorySource> source)
    : source_(std::move(source)),
      cache_(dynamic_cast<CachingSource*>(source_.get())),
      on_device_(source_->is_on_device()),
      is_valid_(validity_of(*source_).get()) {
  for (std::size_t i = 0; i < shard_count; ++i) {
    shards_[i].table = this;
    shards_[i].index = i;
    if (cache_ != nullptr) shards_[i].lock = &cache_->lock_of(i);
  }
}

AllocationPtr AllocationTable::allocate_record(std::size_t bytes, std::size_t alignment,
                                               std::string_view name) {
  Shard& shard = shards_[own_shard()];
  std::unique_lock lock(*shard.lock, std::defer_lock);
  std::byte* memory = nullptr;
  if (cache_ != nullptr) {
    require_valid(is_valid_);
    lock.lock();
    if ((memory = cache_->try_reuse(shard.index, bytes, alignment)) == nullptr) lock.unlock();
  }
  if (memory == nullptr) {
    memory = source_->acquire(bytes, alignment);
    lock.lock();
  }
  try {
    return AllocationPtr(
        &add_entry(shard, {memory, bytes, on_device_, is_valid_}, alignment, name));
  } catch (...) {
    lock.unlock();
    source_->release(memory, bytes, alignment);
    throw;
  }
}

void AllocationTable::add_page(Shard& shard) {
  for (Entry& entry : shard.pages.emplace_back(std::make_unique<Page>())->entries) {
    entry.shard = &shard;
    entry.next_spare = std::exchange(shard.spare, &entry);
  }
}

AllocationTable::Entry& AllocationTable::add_entry(Shard& shard, const AllocationRecord& record,
                                                   std::size_t alignment, std::string_view name) {
  if (shard.spare == nullptr) [[unlikely]] {
    add_page(shard);
  }
  Entry& entry = *shard.spare;
  if (entry.name) {
    *entry.name = name;
  } else if (!name.empty()) {
    entry.name = std::make_unique<std::string>(name);
  }
  shard.spare = entry.next_spare;
  static_cast<AllocationRecord&>(entry) = record;
  entry.alignment = static_cast<std::uint32_t>(alignment);
  entry.is_live = true;

  AreaStatistics& totals = shard.statistics;
  // A closed shard still allocates for a container that has outlived the area.
  if (totals.buffers++ == 0 && shard.is_closed) ++references_;
  ++totals.allocations;
  totals.peak_bytes = std::max(totals.peak_bytes, totals.bytes_in_use += record.bytes);
  return entry;
}

/// The entry is released last, because a live entry keeps the source alive.
void AllocationTable::deallocate(AllocationRecord& record) noexcept {
  auto& entry = static_cast<Entry&>(record);
  Shard& shard = *entry.shard;
  AllocationTable& table = *shard.table;
  std::unique_lock lock(*shard.lock, std::defer_lock);
  if (table.cache_ != nullptr) {
    lock.lock();
    if (!table.cache_->try_keep(shard.index, entry.memory, entry.bytes, entry.alignment))
      lock.unlock();
  }
  if (!lock) {
    table.source_->release(entry.memory, entry.bytes, entry.alignment);
    lock.lock();
  }
  entry.is_live = false;
  entry.next_spare = std::exchange(shard.spare, &entry);
  shard.statistics.bytes_in_use -= entry.bytes;
  const bool was_last = --shard.statistics.buffers == 0 && shard.is_closed;
  lock.unlock();
  if (was_last) table.release_reference();
}

void AllocationTable::close() noexcept {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(*shard.lock);
    shard.is_closed = true;
    if (shard.statistics.buffers != 0) ++references_;
  }
  release_reference();
}

void AllocationTable::release_reference() noexcept {
  if (--references_ == 0) delete this;
}

AreaStatistics AllocationTable::statistics() {
  AreaStatistics sum;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(*shard.lock);
    sum.buffers += shard.statistics.buffers;
    sum.bytes_in_use += shard.statistics.bytes_in_use;
    sum.allocations += shard.statistics.allocations;
    sum.peak_bytes += shard.statistics.peak_bytes;
  }
  return sum;
}

std::vector<LiveBuffer> AllocationTable::live_buffers() {
  std::vector<LiveBuffer> live;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(*shard.lock);
    for (const auto& page : shard.pages) {
      for (const Entry& entry : page->entries) {
        if (!entry.is_live) continue;
        live.push_back({entry.name ? *entry.name : "", entry.memory, entry.bytes});
      }
    }
  }
  std::ranges::sort(live, {}, &LiveBuffer::address);
  return live;
}

void* AllocationTable::do_allocate(std::size_t bytes, std::size_t alignment) {
  if (bytes > PTRDIFF_MAX || !std::has_single_bit(alignment) || alignment > largest_alignment) {
    throw std::bad_alloc();
  }
  try {
    AllocationPtr block =
        allocate_record(std::max<std::size_t>(bytes, 1), std::max(alignment, cache_line), "pmr");
    void* const memory = block->memory;
    const std::scoped_lock lock(pmr_mutex_);
    pmr_records_.emplace(memory, std::move(block));
    return memory;
  } catch (const Error&) {
    throw std::bad_alloc();
  }
}

void AllocationTable::do_deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) {
  std::unique_lock lock(pmr_mutex_);
  const auto block = pmr_records_.extract(memory);
  lock.unlock();  // freeing the block may destroy this table
  if (block) return;
  throw InvalidArgument(concat("an area's resource was given back ", bytes_text(bytes),
                               " that it does not have out: a pointer of another area, or one "
                               "that was freed before"));
}

}  // namespace transom::detail
