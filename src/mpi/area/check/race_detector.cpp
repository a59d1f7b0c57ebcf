#include "mpi/area/check/race_detector.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/all_to_all.hpp"
#include "mpi/engine/check/checked_engine.hpp"

#include <transom/error.hpp>

namespace transom::detail::checking {
namespace {

constexpr std::size_t most_orphans = 256;

/// The first rank of a node holds the table.
ShareSize table_size(const Team& team) {
  if (team.own_index() != 0) return {};
  return {.needed = mib, .wanted = 16 * mib * team.neighbours().size()};
}

const char* verb_of(Use use) {
  return use == Use::reads ? "reads" : use == Use::writes ? "writes" : "updates";
}

}  // namespace

Checker::Checker(Fabric& parts)
    : fabric(parts),
      atlas(parts.team, parts.pool),
      segment_(parts.team, table_size(parts.team)),
      table_(to_pointer<ClaimTable>(segment_.bases().front())) {
  parts.team.together([&] {
    if (parts.team.own_index() == 0) ClaimTable::create(segment_.own());
  });
}

std::array<Checker::Ids, 2> Checker::grant(const std::array<std::vector<Claim>, 2>& ends) {
  const Locked claims = table();
  for (const std::vector<Claim>& end : ends) {
    for (const Claim& claim : end) {
      const Claim* const earlier = claims->find_conflict(claim, true);
      if (earlier != nullptr) throw CheckError(describe_conflict(claim, *earlier));
    }
  }
  std::array<Ids, 2> granted;
  for (const End end : {destination, source}) {
    for (const Claim& claim : ends[end]) {
      if (const ClaimTable::Id id = claims->add(claim)) {
        granted[end].push_back(id);
      } else if (!has_overflowed_.exchange(true)) {
        warn(concat(claim.author.text(), " is beyond the checked mode's room for unfinished ",
                    "requests, so some conflicts may go unseen"));
      }
    }
  }
  return granted;
}

void Checker::release(Ids& claims) const {
  if (claims.empty()) return;
  const Locked all = table();
  for (const ClaimTable::Id id : std::exchange(claims, {})) all->remove(id);
}

std::optional<std::string> Checker::compare_across_nodes(const std::vector<Claim>& own) {
  const std::vector<Claim> visitors =
      all_to_all(fabric.team, own, [](const Claim& claim) { return claim.first.rank; });
  const Locked claims = table();
  std::optional<std::string> conflict;
  Ids entered;
  for (const Claim& claim : visitors) {
    if (const Claim* const other = claims->find_conflict(claim, false)) {
      conflict = describe_conflict(claim, *other);
      break;
    }
    if (const ClaimTable::Id id = claims->add(claim)) entered.push_back(id);
  }
  for (const ClaimTable::Id id : entered) claims->remove(id);
  return conflict;
}

std::string Checker::describe_conflict(const Claim& later, const Claim& earlier) const {
  const Spot first = std::max(later.first, earlier.first);
  const std::uint64_t bytes = std::min(later.end(), earlier.end()).offset - first.offset;
  return concat(later.author.text(), " ", verb_of(later.use), " ", atlas.describe(first, bytes),
                ", which ", earlier.author.text(), " ", verb_of(earlier.use),
                ". Put a fence, a flush or a signal between the two");
}

std::shared_ptr<Inspector> Checker::inspect(EngineState& engine) {
  const std::scoped_lock lock(mutex_);
  auto made = std::make_shared<Inspector>(*this, engine, ++engines_);
  Tracker::list(made);
  std::erase_if(inspectors_, [](const auto& known) { return known.expired(); });
  inspectors_.push_back(made);
  return made;
}

void Checker::adopt(std::shared_ptr<Inspector> orphan) {
  std::unique_lock lock(mutex_);
  orphans_.push_back(std::move(orphan));
  if (orphans_.size() < most_orphans || !fabric.team.may_enter_mpi()) return;
  lock.unlock();
  complete_orphans();
}

void Checker::keep_orphan(std::shared_ptr<Inspector> orphan) {
  const std::scoped_lock lock(mutex_);
  orphans_.push_back(std::move(orphan));
}

std::vector<std::shared_ptr<Inspector>> Checker::take_orphans() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(orphans_, {});
}

void Checker::complete_orphans() {
  for (const auto& orphan : take_orphans()) orphan->complete_for_area();
}

std::vector<std::shared_ptr<Inspector>> Checker::inspectors() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Inspector>> alive;
  for (const auto& known : inspectors_) {
    if (auto inspector = known.lock()) alive.push_back(std::move(inspector));
  }
  return alive;
}

void Checker::give_back(std::span<const std::byte> memory) {
  const std::uintptr_t first = address_of(memory.data());
  for (const auto& inspector : inspectors()) inspector->give_back({first, first + memory.size()});
}

void Checker::complete_all() {
  for (const auto& inspector : inspectors()) inspector->complete_for_area();
  complete_orphans();
}

}  // namespace transom::detail::checking
