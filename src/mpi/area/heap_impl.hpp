#pragma once

#include "core/memory/range_allocator.hpp"
#include "core/memory/sources.hpp"
#include "mpi/area/check/heap_stamps.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/area/memory_source.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace transom::detail {

/// The state of a Heap. It allocates from the reserve, a buffer that the area allocates once.
class HeapImpl final : public MemorySource, public RevocableSource {
 public:
  /// `bytes` is a buffer of bytes that does not keep the area alive, or null if no rank has a heap.
  HeapImpl(const std::shared_ptr<AreaImpl>& owner, std::shared_ptr<const Allocation> bytes);

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override;
  void release(std::byte* memory, std::size_t bytes, std::size_t alignment) noexcept override;
  [[nodiscard]] std::shared_ptr<const bool> validity() const override;

  const std::weak_ptr<AreaImpl> area;
  const std::shared_ptr<const Allocation> reserve;
  const std::uint32_t tag;     ///< Tells this heap's handles from those of other areas. Never 0.
  const std::uintptr_t start;  ///< Of this rank's part of the reserve.

  std::shared_ptr<checking::HeapStamps> stamps;  ///< In the checked mode.
  std::atomic<std::uint64_t> buffers_made = 0;

  std::mutex mutex;
  RangeAllocator free;
  std::size_t bytes_in_use = 0;
  std::shared_ptr<AreaImpl> kept_area;  ///< Keeps the area alive while any bytes are in use.
};

}  // namespace transom::detail
