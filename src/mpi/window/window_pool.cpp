#include "mpi/window/window_pool.hpp"

#include "core/util/arithmetic.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail {
namespace {

constexpr std::size_t smallest_window = 2 * mib;
constexpr std::size_t smallest_for_counters = 128 * kib;

/// Whether giving every rank the largest size wastes little enough.
bool is_nearly_symmetric(const MinMax& bytes) {
  return bytes.most() - bytes.least() <= std::max<std::size_t>(64 * kib, bytes.most() / 8);
}

}  // namespace

WindowPool::Entry::Entry(const Team& team, std::uint16_t id, const WindowConfig& config,
                         const SegmentRequest& size, Shape kind)
    : window(team, id, config, size),
      free(window.own().size()),
      shape(kind),
      alignment(std::max(size.alignment, page_size())) {}

WindowPool::Entry::Entry(const Team& team, std::uint16_t id, const Exposure& exposure)
    : window(team, id, exposure) {}

WindowPool::WindowPool(const Team& team, CheckedCollectives& collectives,
                       const WindowConfig& config, Prepare prepare)
    : team_(team), collectives_(collectives), config_(config), prepare_(std::move(prepare)) {
  const SegmentRequest first{.wanted = smallest_window, .prepare = prepare_};
  const Window& window = add(first, Shape::symmetric).window;
  route_ = window.route();
  if (window.handle() == MPI_WIN_NULL) config_.route = route_;
  config_.may_fall_back = config_.tries_passive_progress = false;
  config_.has_passive_progress = window.has_passive_progress();
}

WindowPool::Block WindowPool::take(CallName collective, std::size_t bytes, const MinMax& all_bytes,
                                   std::size_t alignment) {
  const Shape shape = is_nearly_symmetric(all_bytes) ? Shape::symmetric : Shape::asymmetric;
  const std::size_t most = align_up(std::max<std::size_t>(all_bytes.most(), 1), cache_line);
  return take(collective, {shape, shape == Shape::symmetric ? most : align_up(bytes, cache_line),
                           most, alignment});
}

/// They get windows of their own only where a network card might add to them.
WindowPool::Block WindowPool::take_counters(CallName collective, std::size_t bytes,
                                            std::size_t alignment) {
  const bool is_apart =
      team_.spans_nodes() && route_ == Route::rma && config_.has_passive_progress != false;
  const std::size_t most = align_up(std::max<std::size_t>(bytes, 1), cache_line);
  return take(collective, {is_apart ? Shape::counters : Shape::symmetric, most, most, alignment});
}

WindowPool::Block WindowPool::take(CallName collective, const BlockRequest& request) {
  Block block = find(collective, request);
  if (block.entry == nullptr) block = {&grow(request), 0, request.bytes};
  block.entry->free.take(block.offset, block.bytes);
  ++block.entry->blocks;
  return block;
}

WindowPool::Block WindowPool::expose(const Exposure& exposure) {
  auto made = std::make_unique<Entry>(team_, next_id(), exposure);
  Entry& entry = *made;
  const std::scoped_lock lock(mutex_);
  exposed_.emplace(entry.window.id(), std::move(made));
  list(entry.window);
  return {&entry, address_of(entry.window.own().data()) - entry.window.base(), 0};
}

void WindowPool::release(const Block& block) {
  if (block.entry->shape != Shape::exposed) {
    block.entry->free.release(block.offset, block.bytes);
    --block.entry->blocks;
    return;
  }
  std::unique_lock lock(mutex_);
  unlist(block.entry->window);
  const auto removed = exposed_.extract(block.entry->window.id());
  lock.unlock();  // as destroying the window may enter MPI
}

/// Finds the first window in which the block fits on every rank. Symmetric ones need no allreduce.
WindowPool::Block WindowPool::find(CallName collective, const BlockRequest& request) {
  auto entry = entries_.begin();
  for (std::size_t index = 0;;) {
    std::optional<std::size_t> offset;
    for (; entry != entries_.end(); ++entry, ++index) {
      if (entry->shape != request.shape || entry->alignment < request.alignment) continue;
      if ((offset = entry->free.find(request.bytes, request.alignment))) break;
    }
    const MinMax chosen = request.shape != Shape::asymmetric
                              ? MinMax(index)
                              : collectives_.allreduce_max(collective, MinMax(index));
    if (chosen.all_equal()) return offset ? Block{&*entry, *offset, request.bytes} : Block{};
    for (; index < chosen.most(); ++index) ++entry;
  }
}

WindowPool::Entry& WindowPool::grow(const BlockRequest& request) {
  trim(request.shape);
  const SegmentRequest size{request.bytes, wanted_size(request), request.alignment, prepare_};
  try {
    return add(size, request.shape);
  } catch (const OutOfMemory&) {
    if (!trim()) throw;
    return add(size, request.shape);
  }
}

std::size_t WindowPool::wanted_size(const BlockRequest& request) const {
  std::size_t capacity = 0;
  std::size_t blocks = 0;
  std::size_t windows = 0;
  for (const Entry& entry : entries_) {
    if (entry.shape != request.shape) continue;
    capacity += align_up(entry.window.own().size(), entry.alignment);
    blocks += entry.blocks;
    ++windows;
  }
  // If ranks take turns at needing an asymmetric window, they all get room for their turn.
  constexpr std::size_t many_windows = 12;
  const std::size_t bytes =
      align_up(windows < many_windows ? request.bytes : request.most_bytes, request.alignment);
  return std::max(request.shape == Shape::counters ? smallest_for_counters : smallest_window,
                  growth_for(bytes, capacity, blocks));
}

WindowPool::Entry& WindowPool::add(const SegmentRequest& size, Shape shape) {
  std::list<Entry> made;
  WindowConfig config = config_;
  config.is_for_counters = shape == Shape::counters;
  Entry& entry = made.emplace_back(team_, next_id(), config, size, shape);
  const std::scoped_lock lock(mutex_);
  entries_.splice(entries_.end(), made);
  list(entry.window);
  return entry;
}

std::uint16_t WindowPool::next_id() const {
  if (!free_ids_.empty()) return free_ids_.back();
  if (by_id_.size() <= UINT16_MAX) return static_cast<std::uint16_t>(by_id_.size());
  throw OutOfMemory("an area holds at most 65,536 exposed arrays and windows. Free some");
}

void WindowPool::list(const Window& window) {
  free_ids_.empty() ? by_id_.push_back(nullptr) : free_ids_.pop_back();
  by_id_[window.id()] = &window;
  if (window.route() != Route::shared) ++not_shared_;
}

void WindowPool::unlist(const Window& window) {
  by_id_[window.id()] = nullptr;
  free_ids_.push_back(window.id());
  if (window.route() != Route::shared) --not_shared_;
}

bool WindowPool::trim(std::optional<Shape> shape) {
  std::list<Entry> removed;  // freed after the lock is released, as that waits for the other ranks
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->blocks != 0 || (shape && entry->shape != *shape)) continue;
    unlist(entry->window);
    removed.splice(removed.end(), entries_, entry);
  }
  return !removed.empty();
}

void WindowPool::discard_all_but(std::span<const Block> kept, std::size_t node_rank) const {
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    std::map<std::size_t, std::size_t> ranges;
    for (const Block& block : kept) {
      if (block.entry == &entry && block.bytes != 0) ranges.emplace(block.offset, block.bytes);
    }
    const bool has_kept = std::ranges::count(kept, &entry, &Block::entry) != 0;
    if (has_kept && entry.shape == Shape::asymmetric && node_rank != team_.node_rank()) {
      continue;  // its offsets are not this rank's
    }
    const Segment& segment = *entry.window.segment();
    const std::span share = segment.share(node_rank);
    ranges.emplace(share.size(), 0);
    std::size_t first = 0;
    for (const auto& [offset, bytes] : ranges) {
      segment.discard(share.subspan(first, offset - first));
      first = offset + bytes;
    }
  }
}

bool WindowPool::has_exposed() const {
  const std::scoped_lock lock(mutex_);
  return !exposed_.empty();
}

WindowPool::Totals WindowPool::totals() const {
  Totals totals;
  for_each_window([&](const Window& window) {
    if (window.segment() != nullptr) totals.bytes += window.own().size();
    totals.handles += window.handle_count();
  });
  return totals;
}

}  // namespace transom::detail
