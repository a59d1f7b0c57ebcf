#include "mpi/window/deferred_free_table.hpp"

#include "core/util/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace transom::detail {
namespace {

constexpr std::size_t word_bits = 64;

}  // namespace

std::size_t DeferredFreeTable::add(std::size_t bytes) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_++);
    freed_.resize(divide_up(slots_, word_bits));
  }
  const std::size_t slot = free_slots_.back();
  free_slots_.pop_back();

  const std::scoped_lock lock(mutex_);
  used_bytes_.resize(slots_);
  newly_freed_.reserve(used_bytes_.capacity());
  used_bytes_[slot] = bytes;
  usage_.bytes += bytes;
  usage_.peak = std::max(usage_.peak, usage_.bytes);
  return slot;
}

void DeferredFreeTable::mark_freed(std::size_t slot) noexcept {
  const std::scoped_lock lock(mutex_);
  newly_freed_.push_back(slot);
  usage_.bytes -= *std::exchange(used_bytes_[slot], std::nullopt);
}

void DeferredFreeTable::exempt(std::size_t slot) noexcept {
  const std::scoped_lock lock(mutex_);
  usage_.peak = usage_.bytes -= *std::exchange(used_bytes_[slot], 0);
}

DeferredFreeTable::FreedSet DeferredFreeTable::collect_freed() {
  const std::scoped_lock lock(mutex_);
  for (const std::size_t slot : newly_freed_) {
    const std::uint64_t word = slot / word_bits;
    freed_[word] |= std::uint64_t{1} << slot % word_bits;
    changed_words_.add(word);
  }
  newly_freed_.clear();
  return {changed_words_, MinMax(changed_words_.empty() ? 0 : freed_[changed_words_.least()])};
}

std::span<const std::size_t> DeferredFreeTable::reclaim(const FreedSet& outcome,
                                                        CallName collective,
                                                        CheckedCollectives& collectives) {
  // A block that all ranks have just freed is new on at least one rank, so it lies in these words.
  if (outcome.words.empty()) return {};
  const std::size_t free_before = free_slots_.size();
  const std::size_t first = outcome.words.least();
  if (outcome.words.all_equal() && outcome.first_bits.all_equal()) {
    release(first, outcome.first_bits.most());
  } else {
    std::vector<std::uint64_t> held(outcome.words.most() - first + 1);
    for (std::size_t i = 0; i < held.size(); ++i) held[i] = ~freed_[first + i];
    collectives.allreduce_or(collective, held);
    for (std::size_t i = 0; i < held.size(); ++i) release(first + i, ~held[i]);
  }
  changed_words_ = {};
  return std::span(free_slots_).subspan(free_before);
}

void DeferredFreeTable::release(std::size_t word, std::uint64_t bits) {
  freed_[word] &= ~bits;
  for (; bits != 0; bits &= bits - 1) {
    free_slots_.push_back(word * word_bits + static_cast<std::size_t>(std::countr_zero(bits)));
  }
}

std::vector<std::size_t> DeferredFreeTable::held() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < used_bytes_.size(); ++slot) {
    if (used_bytes_[slot]) slots.push_back(slot);
  }
  return slots;
}

DeferredFreeTable::Usage DeferredFreeTable::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

}  // namespace transom::detail
