#include "core/arithmetic.hpp"
#include "core/buffer_checks.hpp"
#include "core/text.hpp"
#include "mpi/area_state.hpp"
#include "mpi/heap_state.hpp"
#include "mpi/node_memory.hpp"

#include <transom/area/heap.hpp>
#include <transom/error.hpp>

#include <cstring>

namespace transom {
namespace detail {
namespace {

/// To an engine, an allocation like any other. Its offset is in the same window as the reserve's.
struct HeapBlock : Allocation {
  HeapBlock() = default;
  HeapBlock(const HeapBlock&) = delete;
  HeapBlock& operator=(const HeapBlock&) = delete;
  ~HeapBlock() {
    if (heap == nullptr) return;
    const std::scoped_lock lock(heap->mutex);
    heap->free.release(offset, bytes);
    heap->bytes_in_use -= bytes;
  }

  HeapState* heap = nullptr;
  std::size_t offset = 0;  // in the reserve
  std::size_t bytes = 0;
};

const Allocation& reserve_of(const HeapState& heap) {
  if (heap.reserve) return *heap.reserve;
  throw OutOfMemory("this area has no heap. Reserve one with WindowAreaOptions::heap_bytes");
}

}  // namespace

HeapState::HeapState(const std::shared_ptr<AreaState>& owner,
                     std::shared_ptr<const Allocation> bytes)
    : area(owner),
      reserve(std::move(bytes)),
      tag(static_cast<std::uint32_t>(owner->id()) | 1U),
      free(reserve ? reserve->own.count : 0) {}

HeapAddress heap_address(const Allocation& block) {
  static_cast<void>(block.area->fabric("a handle"));
  const auto& own = static_cast<const HeapBlock&>(block);
  return {own.offset, own.own.count, own.head().rank, own.heap->tag};
}

Place heap_place(const Allocation& block) { return block.place(block.head().rank); }

}  // namespace detail

using detail::bytes_text;
using detail::concat;

Heap::Heap(std::unique_ptr<detail::HeapState> state) noexcept : state_(std::move(state)) {}

Heap::~Heap() = default;

std::size_t Heap::capacity() const noexcept {
  return state_->reserve ? state_->reserve->own.count : 0;
}

std::size_t Heap::bytes_in_use() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->bytes_in_use;
}

std::shared_ptr<const detail::Allocation> Heap::allocate(std::size_t count,
                                                         std::size_t element_size,
                                                         std::size_t element_alignment,
                                                         const BufferOptions& options) {
  detail::check_buffer(count, element_size, options);
  const std::size_t alignment =
      std::max({options.alignment, element_alignment, detail::cache_line});
  if (alignment > detail::page_size()) {
    throw InvalidArgument(concat("a heap aligns to a page at most, but was asked for ", alignment,
                                 " bytes. Use WindowArea::allocate"));
  }
  const detail::Allocation& reserve = detail::reserve_of(*state_);
  const std::uintptr_t start = reserve.place(reserve.head().rank).address;

  auto block = std::make_shared<detail::HeapBlock>();
  block->domain = reserve.domain;
  block->name = options.name;
  block->direct = reserve.direct;
  block->direct_bases = reserve.direct_bases;
  block->window = reserve.window;
  block->area = state_->area.lock();
  block->bytes =
      detail::align_up(std::max<std::size_t>(count * element_size, 1), detail::cache_line);
  {
    const std::scoped_lock lock(state_->mutex);
    const auto offset = state_->free.find(block->bytes, alignment);
    if (!offset) {
      throw OutOfMemory(concat("cannot allocate ", bytes_text(block->bytes), " from rank ",
                               reserve.head().rank, "'s heap of ", bytes_text(capacity()),
                               ", of which ", bytes_text(state_->bytes_in_use), " is in use",
                               buffer_note(block.get()), ". Raise WindowAreaOptions::heap_bytes"));
    }
    state_->free.take(*offset, block->bytes);
    state_->bytes_in_use += block->bytes;
    block->offset = *offset;
    block->heap = state_.get();
  }
  block->own = {reserve.own.offset + block->offset, count};
  std::memset(detail::to_pointer(start + block->offset), 0, count * element_size);
  return block;
}

detail::Place Heap::locate(const detail::HeapAddress& address, std::size_t element_size) const {
  if (address.heap != state_->tag) {
    throw InvalidArgument(address.heap == 0 ? "a null handle names no buffer"
                                            : "a handle was given to the heap of another area");
  }
  const detail::Allocation& reserve = detail::reserve_of(*state_);
  detail::Place place = reserve.place(address.rank);
  const std::size_t room = reserve.part(address.rank).count;
  if (address.offset > room || address.count > (room - address.offset) / element_size ||
      address.offset % detail::cache_line != 0) {
    throw InvalidArgument(concat("a handle names ", address.count, " elements at offset ",
                                 address.offset, ", which are not in rank ", address.rank,
                                 "'s heap of ", bytes_text(room)));
  }
  place.address += address.offset;
  return place;
}

}  // namespace transom
