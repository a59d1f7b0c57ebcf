#include "mpi/area/check/access_table.hpp"

#include "mpi/runtime/backoff.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <new>
#include <utility>

namespace transom::detail::checking {
namespace {

using Id = ClaimTable::Id;

std::uint32_t priority(Id id) {
  const std::uint32_t mixed = id * 0x9e3779b1U;
  return (mixed ^ (mixed >> 15U)) * 0x85ebca6bU;
}

}  // namespace

ClaimTable& ClaimTable::create(std::span<std::byte> memory) {
  const std::size_t nodes = (memory.size() - sizeof(ClaimTable)) / sizeof(Node);
  return *new (memory.data()) ClaimTable(static_cast<Id>(std::min<std::size_t>(nodes, INT32_MAX)));
}

void ClaimTable::lock() noexcept {
  for (Backoff backoff; is_locked_.exchange(true, std::memory_order_acquire);) {
    static_cast<void>(backoff.pause());
  }
}

const Claim* ClaimTable::find_conflict(const Claim& wanted, bool with_own) const {
  for (const Use use : {Use::writes, Use::reads, Use::updates}) {
    if (use == wanted.use && use != Use::writes) continue;
    const Id root = roots_[static_cast<std::size_t>(use)];
    if (const Claim* const found = search(root, wanted, with_own)) return found;
  }
  return nullptr;
}

Id ClaimTable::add(const Claim& claim) {
  if (first_free_ == 0 && used_ == capacity_) return 0;
  const Id id = first_free_ != 0 ? first_free_ : ++used_;
  if (id == first_free_) first_free_ = node(id).children[0];
  node(id) = {claim, claim.end(), {}, 0, false};
  Id& root = roots_[static_cast<std::size_t>(claim.use)];
  const auto [low, high] = split(root, id);
  root = merge(merge(low, id), high);
  return id;
}

void ClaimTable::remove(Id claim) {
  Id& root = roots_[static_cast<std::size_t>(at(claim).use)];
  root = without(root, claim);
  node(claim).children[0] = std::exchange(first_free_, claim);
}

Id ClaimTable::raise(const Flag& flag) {
  auto* const slot = std::ranges::find(flags_, FlagSlot::unused, &FlagSlot::state);
  if (slot == flags_.end()) return 0;
  *slot = {FlagSlot::raised, flag};
  // It lands after its engine's earlier signals, which the count may not show yet.
  for (const auto& [state, earlier] : std::span(flags_).first(flags_used_)) {
    if (state == FlagSlot::raised && earlier.counter == flag.counter &&
        earlier.sender.shares_engine_with(flag.sender) && earlier.sequence < flag.sequence) {
      slot->flag.least_count = std::max(slot->flag.least_count, earlier.least_count + 1);
    }
  }
  const auto count = static_cast<Id>(slot - flags_.begin() + 1);
  flags_used_ = std::max<std::size_t>(flags_used_, count);
  return count;
}

/// A signal also covers the earlier ones of its engine to that rank.
void ClaimTable::see(const Spot& counter, std::uint64_t count) {
  const auto slots = std::span(flags_).first(flags_used_);
  for (const FlagSlot& covered : slots) {
    const Flag& flag = covered.flag;
    if (covered.state != FlagSlot::raised || flag.counter != counter || flag.least_count > count) {
      continue;
    }
    for (FlagSlot& slot : slots) {
      if (slot.state == FlagSlot::raised && slot.flag.sender.shares_engine_with(flag.sender) &&
          slot.flag.counter.rank == counter.rank && slot.flag.sequence <= flag.sequence) {
        slot.state = FlagSlot::seen;
      }
    }
  }
}

ClaimTable::Node& ClaimTable::node(Id id) const {
  return to_pointer<Node>(address_of(this + 1))[id - 1];
}

bool ClaimTable::precedes(Id one, Id other) const {
  return at(one).first != at(other).first ? at(one).first < at(other).first : one < other;
}

Id ClaimTable::refresh(Id tree) {
  Node& top = node(tree);
  top.reach = top.claim.end();
  for (const Id child : top.children) {
    if (child != 0) top.reach = std::max(top.reach, node(child).reach);
  }
  return tree;
}

std::array<Id, 2> ClaimTable::split(Id tree, Id by) {
  if (tree == 0) return {};
  const std::size_t side = precedes(tree, by) ? 1 : 0;
  std::array<Id, 2> halves = split(node(tree).children[side], by);
  node(tree).children[side] = halves[1 - side];
  halves[1 - side] = refresh(tree);
  return halves;
}

Id ClaimTable::merge(Id low, Id high) {
  if (low == 0 || high == 0) return low + high;
  if (priority(low) > priority(high)) {
    node(low).children[1] = merge(node(low).children[1], high);
    return refresh(low);
  }
  node(high).children[0] = merge(low, node(high).children[0]);
  return refresh(high);
}

Id ClaimTable::without(Id tree, Id doomed) {
  std::array<Id, 2>& children = node(tree).children;
  if (tree == doomed) return merge(children[0], children[1]);
  Id& child = children[precedes(tree, doomed) ? 1 : 0];
  child = without(child, doomed);
  return refresh(tree);
}

const Claim* ClaimTable::search(Id tree, const Claim& wanted, bool with_own) const {
  if (tree == 0 || node(tree).reach <= wanted.first) return nullptr;
  const Node& top = node(tree);
  if (const Claim* const found = search(top.children[0], wanted, with_own)) return found;
  if (top.claim.first >= wanted.end()) return nullptr;
  const bool is_own = top.claim.author.shares_engine_with(wanted.author);
  const bool stands =
      (top.flag == 0 || !is_seen(top.flag)) && (!is_own || (with_own && !top.is_behind_signal));
  if (stands && wanted.first < top.claim.end()) return &top.claim;
  return search(top.children[1], wanted, with_own);
}

}  // namespace transom::detail::checking
