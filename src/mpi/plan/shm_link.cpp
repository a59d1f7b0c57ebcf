#include "mpi/plan/shm_link.hpp"

namespace transom::detail::plan {

void ShmLink::reserve(std::size_t bytes) {
  const SharedFile::Extent old = extents_[outward];
  if (2 * bytes <= old.bytes) return;
  // The next round's slot gets the new extent at once, so `close` frees it even without that round.
  SharedFile::Extent& larger = (*slots_[outward])[(round_ + 1) % 2].cells;
  if (round_ == 0) file_->free(old);
  larger = file_->allocate(2 * bytes);
  move_to(outward, larger);
  if (round_ != 0) outgrown_ = old;
}

void ShmLink::release() noexcept {
  file_->free(extents_[inward]);
  extents_ = {};
  mappings_ = {};
}

void ShmLink::close() noexcept {
  slots_[outward]->front().has_closed.store(true);
  if (!has_neighbour_closed()) return;
  for (const Slots* const slots : slots_) {
    for (const Slot& one : *slots) file_->free(one.cells);
  }
}

void ShmLink::move_to(Direction direction, const SharedFile::Extent& extent) {
  mappings_[direction] = file_->map(extent);
  extents_[direction] = extent;
}

}  // namespace transom::detail::plan
