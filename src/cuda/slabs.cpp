#include "cuda/slabs.hpp"

#include "core/arithmetic.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/region.hpp>

#include <algorithm>
#include <array>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t granule = 256;  // all that `cudaMalloc` promises to align to
constexpr std::size_t slab_unit = 2 * mib;

std::size_t footprint(std::size_t bytes, std::size_t alignment) {
  return align_up(std::max<std::size_t>(bytes, 1), granule) + std::max(alignment, granule) -
         granule;
}

}  // namespace

std::optional<Slabs::Piece> Slabs::take(std::size_t bytes, std::size_t alignment) {
  const std::size_t needed = footprint(bytes, alignment);
  for (auto& [id, slab] : slabs_) {
    const auto offset = slab.free.find(needed, granule);
    if (!offset) continue;
    slab.free.take(*offset, needed);
    ++slab.pieces;
    return Piece{id, *offset, needed, align_up(address_of(slab.memory.get()) + *offset, alignment)};
  }
  return std::nullopt;
}

void Slabs::release(const Piece& piece) {
  Slab& slab = slabs_.at(piece.slab);
  slab.free.release(piece.offset, piece.bytes);
  --slab.pieces;
}

/// Growing by half keeps the number of slabs logarithmic. But a small piece after a few huge ones
/// must not cost half of those, so it is never more than the same number of pieces again.
void Slabs::grow(std::size_t bytes, std::size_t alignment) {
  const std::size_t needed = footprint(bytes, alignment);
  std::size_t pieces = 0;
  for (const auto& [id, slab] : slabs_) pieces += slab.pieces;
  const std::size_t as_many_again = checked_product(std::array{needed, pieces}).value_or(SIZE_MAX);

  const auto add = [this](std::size_t size) {
    size = align_up(size, slab_unit);
    slabs_.emplace(++last_id_, Slab{allocate_device(size), size, RangeAllocator(size)});
  };
  const std::size_t wanted = std::min(this->bytes() / 2, as_many_again) / needed * needed;
  try {
    add(std::max(needed, wanted));
  } catch (const OutOfMemory&) {
    if (wanted <= needed) throw;
    add(needed);
  }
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
    slab.memory.get_deleter().free = [](void*) { return cudaSuccess; };
  slabs_.clear();
}

std::size_t Slabs::bytes() const noexcept {
  std::size_t total = 0;
  for (const auto& [id, slab] : slabs_) total += slab.bytes;
  return total;
}

}  // namespace transom::detail::gpu
