#include "mpi/plan/shm_link.hpp"

namespace transom::detail::halo {

void Mailbox::reserve(std::size_t bytes) {
  const SharedFile::Extent old = extents_[outward];
  if (2 * bytes <= old.bytes) return;
  // The next round's slot names it at once, so that it is freed even if that round never comes.
  SharedFile::Extent& larger = (*slots_[outward])[(round_ + 1) % 2].cells;
  if (round_ == 0) file_->free(old);
  larger = file_->allocate(2 * bytes);
  move_to(outward, larger);
  if (round_ != 0) outgrown_ = old;
}

void Mailbox::release() noexcept {
  file_->free(extents_[inward]);
  extents_ = {};
  mappings_ = {};
}

void Mailbox::hang_up() noexcept {
  slots_[outward]->front().has_hung_up.store(true);
  if (!has_neighbour_hung_up()) return;
  for (const Slots* const slots : slots_) {
    for (const Slot& one : *slots) file_->free(one.cells);
  }
}

void Mailbox::move_to(Way way, const SharedFile::Extent& extent) {
  mappings_[way] = file_->map(extent);
  extents_[way] = extent;
}

}  // namespace transom::detail::halo
