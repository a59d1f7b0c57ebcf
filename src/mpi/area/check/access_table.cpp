#include "mpi/area/check/access_table.hpp"

#include "mpi/runtime/backoff.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <new>
#include <tuple>
#include <utility>

namespace transom::detail::checking {
namespace {

using Id = AccessTable::Id;

std::uint32_t priority(Id id) {
  const std::uint32_t mixed = id * 0x9e3779b1U;
  return (mixed ^ (mixed >> 15U)) * 0x85ebca6bU;
}

std::uint64_t window_key(const Location& location) {
  return static_cast<std::uint64_t>(location.rank) << 32U | location.window;
}

std::uint64_t column_of(const MemoryAccess& access) {
  const std::uint64_t period = access.pattern.period();
  return period != 0 ? access.first.offset % period : 0;
}

}  // namespace

AccessTable::Hull AccessTable::Hull::of(const MemoryAccess& access) {
  const RunPattern& pattern = access.pattern;
  const std::uint64_t low = access.first.offset;
  if (pattern.period() == 0) return {low, low + pattern.run, 0, 0, 0};
  const std::uint64_t column = column_of(access);
  return {low, low + pattern.length(), pattern.period(), column, column + pattern.row().length()};
}

void AccessTable::Hull::include(const Hull& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  if (period != other.period) period = 0;
  first_column = std::min(first_column, other.first_column);
  end_column = std::max(end_column, other.end_column);
}

/// An access for which conflicts are sought.
class AccessTable::Query {
 public:
  Query(const MemoryAccess& access, bool counts_own)
      : wanted(access), with_own(counts_own), end_(access.first.offset + access.pattern.length()) {}

  /// False only if no byte of the access is within `hull`.
  [[nodiscard]] bool may_meet(const Hull& hull) {
    const std::uint64_t first = wanted.first.offset;
    if (hull.high <= first || end_ <= hull.low) return false;
    if (hull.period == 0) {
      return wanted.pattern.period() == 0 ||
             first_overlap(first, wanted.pattern, hull.low, {hull.high - hull.low});
    }
    if (hull.period != period_) find_columns(hull.period);
    const auto ahead = [this](std::uint64_t from, std::uint64_t to) {
      return to >= from ? to - from : to + period_ - from;
    };
    return ahead(column_, hull.first_column) < width_ ||
           ahead(hull.first_column, column_) < hull.end_column - hull.first_column;
  }

  const MemoryAccess& wanted;
  const bool with_own;

 private:
  void find_columns(std::uint64_t period) {
    period_ = period;
    column_ = wanted.first.offset % period;
    width_ = wanted.pattern.run;
    for (const auto& [count, stride] : wanted.pattern.axes) {
      width_ += (count - 1) * (stride % period);
    }
  }

  std::uint64_t end_;
  std::uint64_t period_ = 0;  // the latest that was met, and the access's columns in it
  std::uint64_t column_ = 0;
  std::uint64_t width_ = 0;
};

AccessTable& AccessTable::create(std::span<std::byte> memory) {
  const std::size_t nodes = (memory.size() - sizeof(AccessTable)) / sizeof(Node);
  return *new (memory.data()) AccessTable(static_cast<Id>(std::min<std::size_t>(nodes, INT32_MAX)));
}

void AccessTable::lock() noexcept {
  for (Backoff backoff; is_locked_.exchange(true, std::memory_order_acquire);) {
    static_cast<void>(backoff.pause());
  }
}

const MemoryAccess* AccessTable::find_conflict(const MemoryAccess& wanted, bool with_own) const {
  Query query(wanted, with_own);
  for (const AccessMode mode : {AccessMode::writes, AccessMode::reads, AccessMode::updates}) {
    if (mode == wanted.mode && mode != AccessMode::writes) continue;
    const Id root = roots_[static_cast<std::size_t>(mode)];
    if (const MemoryAccess* const found = search(root, query)) return found;
  }
  return nullptr;
}

Id AccessTable::add(const MemoryAccess& access) {
  if (first_free_ == 0 && used_ == capacity_) return 0;
  const Id id = first_free_ != 0 ? first_free_ : ++used_;
  if (id == first_free_) first_free_ = node(id).children[0];
  node(id) = {Hull::of(access), {}, 0, false, access};
  Id& root = roots_[static_cast<std::size_t>(access.mode)];
  root = with(root, id);
  return id;
}

void AccessTable::remove(Id access) {
  Id& root = roots_[static_cast<std::size_t>(at(access).mode)];
  root = without(root, access);
  node(access).children[0] = std::exchange(first_free_, access);
}

Id AccessTable::add_signal(const PendingSignal& signal) {
  auto* const slot = std::ranges::find(signals_, SignalSlot::unused, &SignalSlot::state);
  if (slot == signals_.end()) return 0;
  *slot = {SignalSlot::pending, signal};
  // It arrives after its engine's earlier signals, which the counter may not show yet.
  for (const auto& [state, earlier] : std::span(signals_).first(signals_used_)) {
    if (state == SignalSlot::pending && earlier.counter == signal.counter &&
        earlier.sender.shares_engine_with(signal.sender) && earlier.sequence < signal.sequence) {
      slot->signal.least_count = std::max(slot->signal.least_count, earlier.least_count + 1);
    }
  }
  const auto count = static_cast<Id>(slot - signals_.begin() + 1);
  signals_used_ = std::max<std::size_t>(signals_used_, count);
  return count;
}

/// A signal also covers the earlier ones of its engine to that rank.
void AccessTable::mark_seen(const Location& counter, std::uint64_t count) {
  const auto slots = std::span(signals_).first(signals_used_);
  for (const SignalSlot& covered : slots) {
    const PendingSignal& signal = covered.signal;
    if (covered.state != SignalSlot::pending || signal.counter != counter ||
        signal.least_count > count) {
      continue;
    }
    for (SignalSlot& slot : slots) {
      if (slot.state == SignalSlot::pending &&
          slot.signal.sender.shares_engine_with(signal.sender) &&
          slot.signal.counter.rank == counter.rank && slot.signal.sequence <= signal.sequence) {
        slot.state = SignalSlot::seen;
      }
    }
  }
}

AccessTable::Node& AccessTable::node(Id id) const {
  return to_pointer<Node>(address_of(this + 1))[id - 1];
}

bool AccessTable::precedes(Id one, Id other) const {
  const auto key = [this](Id id) {
    const MemoryAccess& access = at(id);
    return std::tuple(window_key(access.first), access.pattern.period(), column_of(access),
                      access.first.offset, id);
  };
  return key(one) < key(other);
}

Id AccessTable::refresh(Id tree) {
  Node& top = node(tree);
  top.subtree = Hull::of(top.access);
  for (const Id child : top.children) {
    if (child != 0) top.subtree.include(node(child).subtree);
  }
  return tree;
}

std::array<Id, 2> AccessTable::split(Id tree, Id by) {
  if (tree == 0) return {};
  const std::size_t side = precedes(tree, by) ? 1 : 0;
  std::array<Id, 2> halves = split(node(tree).children[side], by);
  node(tree).children[side] = halves[1 - side];
  halves[1 - side] = refresh(tree);
  return halves;
}

Id AccessTable::merge(Id low, Id high) {
  if (low == 0 || high == 0) return low + high;
  if (priority(low) > priority(high)) {
    node(low).children[1] = merge(node(low).children[1], high);
    return refresh(low);
  }
  node(high).children[0] = merge(low, node(high).children[0]);
  return refresh(high);
}

Id AccessTable::with(Id tree, Id added) {
  if (tree == 0) return added;
  if (priority(added) > priority(tree)) {
    node(added).children = split(tree, added);
    return refresh(added);
  }
  node(tree).subtree.include(node(added).subtree);
  Id& child = node(tree).children[precedes(tree, added) ? 1 : 0];
  child = with(child, added);
  return tree;
}

Id AccessTable::without(Id tree, Id removed) {
  std::array<Id, 2>& children = node(tree).children;
  if (tree == removed) return merge(children[0], children[1]);
  Id& child = children[precedes(tree, removed) ? 1 : 0];
  child = without(child, removed);
  return refresh(tree);
}

const MemoryAccess* AccessTable::search(Id tree, Query& query) const {
  if (tree == 0 || !query.may_meet(node(tree).subtree)) return nullptr;
  const Node& top = node(tree);
  const MemoryAccess& wanted = query.wanted;
  if (window_key(top.access.first) != window_key(wanted.first)) {
    return search(top.children[window_key(top.access.first) < window_key(wanted.first) ? 1 : 0],
                  query);
  }
  if (const MemoryAccess* const found = search(top.children[0], query)) return found;
  if (query.may_meet(Hull::of(top.access))) {
    const bool is_own = top.access.caller.shares_engine_with(wanted.caller);
    const bool is_pending = (top.signal == 0 || !is_seen(top.signal)) &&
                            (!is_own || (query.with_own && !top.is_behind_signal));
    if (is_pending && wanted.overlap_with(top.access)) return &top.access;
  }
  return search(top.children[1], query);
}

}  // namespace transom::detail::checking
