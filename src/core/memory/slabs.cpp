#include "core/memory/slabs.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>

namespace transom::detail {

std::size_t Slabs::footprint(std::size_t bytes, std::size_t alignment) const noexcept {
  const std::size_t granule = upstream_.granule;
  return align_up(std::max<std::size_t>(bytes, 1), granule) + std::max(alignment, granule) -
         granule;
}

std::optional<Slabs::Suballocation> Slabs::take(std::size_t bytes, std::size_t alignment) {
  const std::size_t needed = footprint(bytes, alignment);
  for (auto& [id, slab] : slabs_) {
    const auto offset = slab.free.find(needed, upstream_.granule);
    if (!offset) continue;
    slab.free.take(*offset, needed);
    ++slab.pieces;
    return Suballocation{id, *offset, needed,
                         align_up(address_of(slab.memory.get()) + *offset, alignment)};
  }
  return std::nullopt;
}

void Slabs::release(const Suballocation& piece) {
  Slab& slab = slabs_.at(piece.slab);
  slab.free.release(piece.offset, piece.bytes);
  --slab.pieces;
}

void Slabs::grow(std::size_t bytes, std::size_t alignment) {
  const std::size_t needed = footprint(bytes, alignment);
  std::size_t pieces = 0;
  for (const auto& [id, slab] : slabs_) pieces += slab.pieces;

  const std::size_t room = upstream_.limit - this->bytes();
  if (needed > room) {
    throw OutOfMemory(concat("cannot allocate ", bytes_text(bytes), ": the pool holds ",
                             bytes_text(this->bytes()), ", and its PoolAreaOptions::limit is ",
                             bytes_text(upstream_.limit)));
  }
  const auto try_add = [&](std::size_t size) {
    try {
      slabs_.emplace(++last_id_, Slab{upstream_.allocate(size), size, RangeAllocator(size)});
      return true;
    } catch (const OutOfMemory&) {
      if (size <= align_up(needed, upstream_.least_unit)) throw;
      return false;
    }
  };
  const std::size_t wanted = growth_for(needed, this->bytes(), pieces) / needed * needed;
  std::size_t size = std::min(align_up(wanted, upstream_.unit), room);
  while (!try_add(size)) size = align_up(std::max(needed, size / 4), upstream_.least_unit);
}

Slabs::Suballocation Slabs::take_growing(std::size_t bytes, std::size_t alignment,
                                         const std::function<void()>& make_room) {
  try {
    grow(bytes, alignment);
  } catch (const OutOfMemory&) {
    make_room();
    if (const auto piece = take(bytes, alignment)) return *piece;
    free_empty();
    grow(bytes, alignment);
  }
  return take(bytes, alignment).value();
}

Slabs::Id Slabs::next_empty(Id id) const {
  const auto found = std::find_if(slabs_.upper_bound(id), slabs_.end(),
                                  [](const auto& entry) { return entry.second.pieces == 0; });
  return found != slabs_.end() ? found->first : 0;
}

void Slabs::free_empty() {
  std::erase_if(slabs_, [](const auto& entry) { return entry.second.pieces == 0; });
}

void Slabs::leak() noexcept {
  for (auto& [id, slab] : slabs_)
    *std::get_deleter<Memory::deleter_type>(slab.memory) = [](std::byte*) {};
  slabs_.clear();
}

std::size_t Slabs::bytes() const noexcept {
  std::size_t total = 0;
  for (const auto& [id, slab] : slabs_) total += slab.bytes;
  return total;
}

}  // namespace transom::detail
