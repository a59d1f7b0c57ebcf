#include "mpi/area/check/heap_stamps.hpp"

#include "core/util/arithmetic.hpp"
#include "mpi/area/allocate.hpp"

#include <atomic>

namespace transom::detail::checking {

HeapStamps::HeapStamps(const std::shared_ptr<AreaImpl>& area, const Allocation& reserve)
    : reserve_(reserve) {
  const auto stamps = allocate_within(area, {calls::allocate,
                                             divide_up(reserve.own.count, cache_line),
                                             sizeof(Stamp),
                                             alignof(Stamp),
                                             {.name = "the heap's stamps"}});
  area->frees().exempt(*std::exchange(stamps->slot, std::nullopt));
  stamps_ = stamps;
}

void HeapStamps::stamp(const HeapAddress& buffer) const noexcept { write(buffer, buffer.serial); }

void HeapStamps::erase(const HeapAddress& buffer) const noexcept {
  if (stamps_->area_info().open) write(buffer, 0);
}

void HeapStamps::write(const HeapAddress& buffer, Stamp stamp) const noexcept {
  auto* const own = to_pointer<Stamp>(stamps_->own_base + stamps_->own.offset);
  std::atomic_ref(own[buffer.offset / cache_line]).store(stamp);
}

void HeapStamps::note_view(const HeapAddress& handle, std::size_t element_size) {
  const std::size_t offset = handle.offset;
  const std::size_t bytes = handle.count * element_size;
  if (bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  auto first = viewed_.lower_bound({handle.rank, offset});
  if (first != viewed_.begin()) {
    const auto& [start, before] = *std::prev(first);
    if (start.first == handle.rank && start.second + before.bytes > offset) --first;
  }
  viewed_.erase(first, viewed_.lower_bound({handle.rank, offset + bytes}));
  viewed_[{handle.rank, offset}] = {bytes, static_cast<Stamp>(handle.serial)};
}

std::optional<HeapStamps::Expectation> HeapStamps::expectation_of(const GlobalPtr& ptr) const {
  if (ptr.buffer != &reserve_) return std::nullopt;
  const std::size_t offset = ptr.address - reserve_.ptr(ptr.rank).address;
  const std::scoped_lock lock(mutex_);
  const auto after = viewed_.upper_bound({ptr.rank, offset});
  if (after == viewed_.begin()) return std::nullopt;
  const auto& [start, viewed] = *std::prev(after);
  if (start.first != ptr.rank || offset - start.second >= viewed.bytes) return std::nullopt;
  GlobalPtr stamp = stamps_->ptr(ptr.rank);
  stamp.address += start.second / cache_line * sizeof(Stamp);
  return Expectation{stamp, viewed.stamp, viewed.bytes};
}

}  // namespace transom::detail::checking
