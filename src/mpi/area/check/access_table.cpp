#include "mpi/area/check/access_table.hpp"

#include "mpi/runtime/backoff.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <new>
#include <utility>

namespace transom::detail::checking {
namespace {

using Id = AccessTable::Id;

std::uint32_t priority(Id id) {
  const std::uint32_t mixed = id * 0x9e3779b1U;
  return (mixed ^ (mixed >> 15U)) * 0x85ebca6bU;
}

}  // namespace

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
  for (const AccessMode mode : {AccessMode::writes, AccessMode::reads, AccessMode::updates}) {
    if (mode == wanted.mode && mode != AccessMode::writes) continue;
    const Id root = roots_[static_cast<std::size_t>(mode)];
    if (const MemoryAccess* const found = search(root, wanted, with_own)) return found;
  }
  return nullptr;
}

Id AccessTable::add(const MemoryAccess& access) {
  if (first_free_ == 0 && used_ == capacity_) return 0;
  const Id id = first_free_ != 0 ? first_free_ : ++used_;
  if (id == first_free_) first_free_ = node(id).children[0];
  node(id) = {access, access.end(), {}, 0, false};
  Id& root = roots_[static_cast<std::size_t>(access.mode)];
  const auto [low, high] = split(root, id);
  root = merge(merge(low, id), high);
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
  return at(one).first != at(other).first ? at(one).first < at(other).first : one < other;
}

Id AccessTable::refresh(Id tree) {
  Node& top = node(tree);
  top.reach = top.access.end();
  for (const Id child : top.children) {
    if (child != 0) top.reach = std::max(top.reach, node(child).reach);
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

Id AccessTable::without(Id tree, Id removed) {
  std::array<Id, 2>& children = node(tree).children;
  if (tree == removed) return merge(children[0], children[1]);
  Id& child = children[precedes(tree, removed) ? 1 : 0];
  child = without(child, removed);
  return refresh(tree);
}

const MemoryAccess* AccessTable::search(Id tree, const MemoryAccess& wanted, bool with_own) const {
  if (tree == 0 || node(tree).reach <= wanted.first) return nullptr;
  const Node& top = node(tree);
  if (const MemoryAccess* const found = search(top.children[0], wanted, with_own)) return found;
  if (top.access.first >= wanted.end()) return nullptr;
  const bool is_own = top.access.caller.shares_engine_with(wanted.caller);
  const bool is_pending =
      (top.signal == 0 || !is_seen(top.signal)) && (!is_own || (with_own && !top.is_behind_signal));
  if (is_pending && wanted.first < top.access.end()) return &top.access;
  return search(top.children[1], wanted, with_own);
}

}  // namespace transom::detail::checking
