#include "mpi/area/check/race_detector.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"

#include <transom/error.hpp>

namespace transom::detail::checking {
namespace {

constexpr std::size_t most_orphans = 256;

/// The first rank of a node holds the table.
SegmentRequest table_size(const Team& team) {
  if (team.node_rank() != 0) return {};
  return {.needed = mib, .wanted = 24 * mib * team.node_ranks().size()};
}

const char* verb_of(AccessMode mode) {
  return mode == AccessMode::reads ? "reads" : mode == AccessMode::writes ? "writes" : "updates";
}

}  // namespace

RaceDetector::RaceDetector(AreaContext& area_context)
    : context(area_context),
      buffers(context.team, context.pool),
      segment_(context.team, table_size(context.team)),
      table_(to_pointer<AccessTable>(segment_.bases().front())) {
  all_or_none(context.team, [&] {
    if (context.team.node_rank() == 0) AccessTable::create(segment_.own());
  });
}

std::array<RaceDetector::Ids, 2> RaceDetector::add_accesses(
    const std::array<std::vector<MemoryAccess>, 2>& sides) {
  const Locked locked = table();
  for (const std::vector<MemoryAccess>& side : sides) {
    for (const MemoryAccess& access : side) {
      const MemoryAccess* const earlier = locked->find_conflict(access, true);
      if (earlier != nullptr) throw CheckError(describe_conflict(access, *earlier));
    }
  }
  std::array<Ids, 2> added;
  for (const Side side : {destination, source}) {
    for (const MemoryAccess& access : sides[side]) {
      if (const AccessTable::Id id = locked->add(access)) {
        added[side].push_back(id);
      } else if (!has_overflowed_.exchange(true)) {
        warn(concat(access.caller.text(), " is beyond the checked mode's room for unfinished ",
                    "requests, so some conflicts may go unseen"));
      }
    }
  }
  return added;
}

void RaceDetector::release(Ids& accesses) const {
  if (accesses.empty()) return;
  const Locked locked = table();
  for (const AccessTable::Id id : std::exchange(accesses, {})) locked->remove(id);
}

std::optional<std::string> RaceDetector::compare_across_nodes(
    const std::vector<MemoryAccess>& own) {
  const std::vector<MemoryAccess> remote_accesses = sparse_all_to_all(
      context.team, own, [](const MemoryAccess& access) { return access.first.rank; });
  const Locked locked = table();
  std::optional<std::string> conflict;
  Ids added;
  for (const MemoryAccess& access : remote_accesses) {
    if (const MemoryAccess* const other = locked->find_conflict(access, false)) {
      conflict = describe_conflict(access, *other);
      break;
    }
    if (const AccessTable::Id id = locked->add(access)) added.push_back(id);
  }
  for (const AccessTable::Id id : added) locked->remove(id);
  return conflict;
}

std::string RaceDetector::describe_conflict(const MemoryAccess& later,
                                            const MemoryAccess& earlier) const {
  const auto [offset, bytes] = later.overlap_with(earlier).value();
  const Location first{later.first.rank, later.first.window, offset};
  return concat(later.caller.text(), " ", verb_of(later.mode), " ", buffers.describe(first, bytes),
                ", which ", earlier.caller.text(), " ", verb_of(earlier.mode),
                ". Put a fence, a flush or a signal between the two");
}

std::uint32_t RaceDetector::add(const std::shared_ptr<HeldRequests>& engine) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(engines_, [](const auto& known) { return known.expired(); });
  engines_.push_back(engine);
  return ++engine_count_;
}

void RaceDetector::adopt(std::shared_ptr<HeldRequests> orphan) {
  std::unique_lock lock(mutex_);
  orphans_.push_back(std::move(orphan));
  if (orphans_.size() < most_orphans || !context.team.may_enter_mpi()) return;
  lock.unlock();
  complete_orphans();
}

void RaceDetector::keep_orphan(std::shared_ptr<HeldRequests> orphan) {
  const std::scoped_lock lock(mutex_);
  orphans_.push_back(std::move(orphan));
}

RaceDetector::Engines RaceDetector::take_orphans() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(orphans_, {});
}

void RaceDetector::complete_orphans() {
  for (const auto& orphan : take_orphans()) orphan->complete_for_area();
}

RaceDetector::Engines RaceDetector::engines() {
  const std::scoped_lock lock(mutex_);
  Engines alive;
  for (const auto& known : engines_) {
    if (auto checked = known.lock()) alive.push_back(std::move(checked));
  }
  return alive;
}

void RaceDetector::before_revoke(std::span<const std::byte> array) {
  const std::uintptr_t first = address_of(array.data());
  for (const auto& checked : engines()) checked->wait_until_unused({first, first + array.size()});
}

void RaceDetector::drain() {
  for (const auto& checked : engines()) checked->complete_for_area();
  complete_orphans();
}

std::shared_ptr<const Allocation> register_buffer(std::shared_ptr<const Allocation> buffer,
                                                  std::size_t element_size, CallSite where,
                                                  BufferRegistry::Kind kind) {
  auto* const detector =
      buffer->area->is_checked() ? buffer->area->extension<RaceDetector>() : nullptr;
  if (detector == nullptr) return buffer;
  return detector->buffers.add(buffer, element_size, kind, where);
}

}  // namespace transom::detail::checking
