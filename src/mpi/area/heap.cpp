#include "core/memory/buffer_checks.hpp"
#include "core/memory/pages.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/area/heap_impl.hpp"

#include <transom/area/heap.hpp>
#include <transom/error.hpp>

#include <cstring>

namespace transom {
namespace detail {
namespace {

/// A heap buffer. To an engine it is an allocation like any other, in the window of the reserve.
struct HeapBlock : Allocation {
  HeapBlock() = default;
  HeapBlock(const HeapBlock&) = delete;
  HeapBlock& operator=(const HeapBlock&) = delete;
  ~HeapBlock() {
    if (stamps) stamps->erase(address);
  }

  AllocationPtr record;
  HeapAddress address;
  std::shared_ptr<checking::HeapStamps> stamps;
};

const Allocation& reserve_of(const HeapImpl& heap) {
  if (heap.reserve) return *heap.reserve;
  throw OutOfMemory("this area has no heap. Reserve one with WindowAreaOptions::heap_bytes");
}

}  // namespace

HeapImpl::HeapImpl(const std::shared_ptr<AreaImpl>& owner, std::shared_ptr<const Allocation> bytes)
    : area(owner),
      reserve(std::move(bytes)),
      tag(static_cast<std::uint32_t>(owner->id()) | 1U),
      start(reserve ? reserve->ptr(owner->rank).address : 0),
      free(reserve ? reserve->own.count : 0) {}

std::byte* HeapImpl::acquire(std::size_t bytes, std::size_t alignment) {
  if (alignment > page_size()) {
    throw InvalidArgument(concat("a heap aligns to a page at most, but was asked for ", alignment,
                                 " bytes. Use WindowArea::allocate"));
  }
  std::shared_ptr<AreaImpl> owner = area.lock();
  if (!owner) throw_closed_source();  // a container has outlived the area
  const Allocation& all = reserve_of(*this);
  static_cast<void>(owner->context("a heap's allocate"));
  bytes = align_up(bytes, cache_line);
  const std::scoped_lock lock(mutex);
  const auto offset = free.find(bytes, alignment);
  if (!offset) {
    throw OutOfMemory(concat("cannot allocate ", bytes_text(bytes), " from rank ",
                             all.area_info().rank, "'s heap of ", bytes_text(all.own.count),
                             ", of which ", bytes_text(bytes_in_use),
                             " is in use. Raise WindowAreaOptions::heap_bytes"));
  }
  free.take(*offset, bytes);
  if (bytes_in_use == 0) kept_area = std::move(owner);
  bytes_in_use += bytes;
  return to_pointer(start + *offset);
}

void HeapImpl::release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept {
  std::shared_ptr<AreaImpl> last;  // released after the lock, as it may destroy this heap
  const std::scoped_lock lock(mutex);
  bytes = align_up(bytes, cache_line);
  free.release(address_of(memory) - start, bytes);
  if ((bytes_in_use -= bytes) == 0) last = std::move(kept_area);
}

std::shared_ptr<const bool> HeapImpl::validity() const {
  const std::shared_ptr<AreaImpl> owner = area.lock();
  return {owner, &owner->has_own_memory()};
}

HeapAddress heap_address(const Allocation& block) {
  static_cast<void>(block.area->context("a handle"));
  return static_cast<const HeapBlock&>(block).address;
}

GlobalPtr heap_ptr(const Allocation& block) { return block.ptr(block.area_info().rank); }

}  // namespace detail

using detail::bytes_text;
using detail::concat;

Heap::Heap(const std::shared_ptr<detail::HeapImpl>& state) : Area(state), state_(state) {}

std::size_t Heap::bytes_reserved() const noexcept {
  return state_->reserve ? state_->reserve->own.count : 0;
}

std::size_t Heap::bytes_free() const {
  const std::scoped_lock lock(state_->mutex);
  return bytes_reserved() - state_->bytes_in_use;
}

std::shared_ptr<const detail::Allocation> Heap::allocate(std::size_t count,
                                                         std::size_t element_size,
                                                         std::size_t element_alignment,
                                                         const BufferOptions& options,
                                                         detail::CallSite where) {
  if (&source() != state_.get()) {
    throw InvalidState("another area was assigned to this heap, through an Area&");
  }
  detail::check_buffer(count, element_size, options);
  auto block = std::make_shared<detail::HeapBlock>();
  // Even an empty buffer takes room, so that its handle is unique.
  block->record = allocate_record(std::max<std::size_t>(count * element_size, 1), 1,
                                  element_alignment, options);
  std::memset(block->record->memory, 0, count * element_size);

  const detail::Allocation& reserve = *state_->reserve;
  const std::size_t offset = detail::address_of(block->record->memory) - state_->start;
  block->area_base = reserve.area_base;
  block->name = options.name;
  block->direct = reserve.direct;
  block->direct_bases = reserve.direct_bases;
  block->window = reserve.window;
  block->area = state_->area.lock();
  block->element_size = element_size;
  block->own = {reserve.own.offset + offset, count};
  block->own_base = reserve.own_base;
  constexpr unsigned serial_bits = detail::HeapAddress::serial_bits;
  constexpr std::uint64_t most_serials = (1U << serial_bits) - 1;
  block->address = {offset & (UINT64_MAX >> serial_bits),
                    (1 + state_->buffers_made++ % most_serials) & most_serials, count,
                    reserve.area_info().rank, state_->tag};
  if (!state_->stamps) return block;
  block->stamps = state_->stamps;
  block->stamps->stamp(block->address);
  return detail::checking::register_buffer(block, element_size, where,
                                           detail::checking::BufferRegistry::Kind::of_this_rank);
}

detail::GlobalPtr Heap::locate(const detail::HeapAddress& address, std::size_t element_size) const {
  if (address.heap != state_->tag) {
    throw InvalidArgument(address.heap == 0 ? "a null handle names no buffer"
                                            : "a handle was given to the heap of another area");
  }
  const detail::Allocation& reserve = detail::reserve_of(*state_);
  detail::GlobalPtr ptr = reserve.ptr(address.rank);
  const std::size_t room = reserve.part(address.rank).count;
  if (address.offset > room || address.count > (room - address.offset) / element_size ||
      address.offset % detail::cache_line != 0) {
    throw InvalidArgument(concat("a handle names ", address.count, " elements at offset ",
                                 std::uint64_t{address.offset}, ", which are not in rank ",
                                 address.rank, "'s heap of ", bytes_text(room)));
  }
  if (state_->stamps) state_->stamps->note_view(address, element_size);
  ptr.address += address.offset;
  return ptr;
}

}  // namespace transom
