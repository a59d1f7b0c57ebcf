#include "mpi/engine/check/deferred_request.hpp"

#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "mpi/engine/engine_impl.hpp"

#include <cstring>
#include <functional>

namespace transom::detail::checking {
namespace {

/// A NaN in every floating-point type.
constexpr int poison = 0xff;

/// Calls `visit(address, bytes)` for the runs of one end, with adjacent ones joined.
template <class Visit>
void for_each_run(const CopyPlan& whole, End end, Visit visit) {
  const CopyPlan plan = whole.with_packed(opposite(end), nullptr);  // which may merge axes
  std::uintptr_t first = 0;
  std::size_t bytes = 0;
  walk(plan.axes(), plan.start(destination), plan.start(source),
       [&](const CopyPlan::Cursor& to, const CopyPlan::Cursor& from) {
         const std::uintptr_t address = (end == source ? from : to).address();
         if (bytes != 0 && address != first + bytes) visit(first, std::exchange(bytes, 0));
         if (bytes == 0) first = address;
         bytes += plan.run();
       });
  visit(first, bytes);
}

}  // namespace

Job::Job(Checker& checker, EngineState& engine, const Author& author, const Order& order)
    : checker_(checker), engine_(engine), author_(author), order_(order) {
  for (const End end : {destination, source}) pins_[end].add(place(end).owner);
  if (order.verb == Verb::put_value) held_ = snapshot_source(order.plan);
  claims_ =
      checker.grant({claims_of(destination), held_ ? std::vector<Claim>() : claims_of(source)});
  if (held_) return;
  if (is_get()) {
    Fault none;
    const bool is_mapped = order.from.local || order.from.direct != nullptr;
    if (is_mapped && may_overlap(order.plan)) issue(none, true);  // before the poison gets there
    for_each_run(order.plan, destination, [](std::uintptr_t address, std::size_t bytes) {
      std::memset(to_pointer(address), poison, bytes);
    });
  }
  digest_ = digest();
}

Job::~Job() {
  for (Checker::Ids& claims : claims_) checker_.release(claims);
}

void Job::issue(Fault& fault, bool early) {
  if (is_issued_) return inspect_issued_source(fault);
  const CopyPlan& plan = order_.plan;
  if (is_get() && early) {
    held_ = std::make_unique_for_overwrite<std::byte[]>(plan.bytes());
  } else {
    inspect_near_end(fault);
    if (!early) digest_.reset();
  }
  require_working_mpi();
  or_fail_for_good([this] { issued_ = submit(); });
  is_issued_ = true;
  if (is_get()) return;
  held_.reset();
  if (order_.to.local && may_overlap(plan)) digest_.reset();  // it has changed its own source
}

void Job::issue_for_signal(Fault& fault) {
  issue(fault, true);
  is_signalled_ = true;
}

void Job::inspect_issued_source(Fault& fault) const {
  if (!is_get() && !is_signalled_) inspect_near_end(fault);
}

Request Job::submit() {
  const auto& [verb, to, from, plan, arithmetic] = order_;
  const Place here = held_ ? Place{address_of(held_.get())} : place(near());
  const CopyPlan actual = held_ ? plan.with_packed(near(), held_.get()) : plan;
  if (is_get()) return engine_.copy(verb, here, from, actual, nullptr);
  if (arithmetic) return engine_.accumulate(to, here, actual, arithmetic->scalar, arithmetic->op);
  return engine_.copy(held_ ? Verb::put_value : verb, to, here, actual, nullptr);
}

void Job::free_near_end(Fault& fault) {
  if (is_issued_) {
    inspect_issued_source(fault);
    issued_.wait_source();
  } else if (!held_) {
    inspect_near_end(fault);
    held_ = snapshot_source(order_.plan);
  }
  digest_.reset();
  checker_.release(claims_[source]);
  pins_[source].clear();
}

void Job::deliver(Fault& fault) {
  if (!is_get() || !held_) return;
  inspect_near_end(fault);
  copy(order_.plan.with_packed(source, held_.get()));
}

void Job::inspect_near_end(Fault& fault) const {
  if (fault || !digest_ || *digest_ == digest()) return;
  fault = is_get() ? concat("the destination of ", author_.text(), ", ", describe(destination),
                            ", was written before the get of ", describe(source),
                            " was complete. Call wait() or flush() first")
                   : concat("the source of ", author_.text(), ", ", describe(source),
                            ", was changed on its way to ", describe(destination),
                            ". Call wait_source() or flush() first");
}

void Job::follow(const Checker::Locked& table, ClaimTable::Id flag) const {
  for (const End end : {destination, source}) {
    if (is_get() && end == destination) continue;
    for (const ClaimTable::Id claim : claims_[end]) table->follow(claim, flag, end != near());
  }
}

void Job::release_signalled() {
  checker_.release(claims_[source]);
  if (is_get()) return;
  checker_.release(claims_[destination]);
  digest_.reset();
  unpin();
}

void Job::collect_far_claims(const Checker::Locked& table, std::vector<Claim>& claims) const {
  for (const ClaimTable::Id claim : claims_[opposite(near())]) claims.push_back(table->at(claim));
}

std::vector<Claim> Job::claims_of(End end) const {
  const Use use = end == source ? Use::reads : order_.arithmetic ? Use::updates : Use::writes;
  const std::uintptr_t origin = order_.plan.bounds(end).low;
  const Spot start = checker_.atlas.spot_of(place(end), origin);
  std::vector<Claim> claims;
  for_each_run(order_.plan, end, [&](std::uintptr_t address, std::size_t bytes) {
    constexpr std::size_t more_than_a_table_holds = std::size_t{1} << 20U;
    if (claims.size() == more_than_a_table_holds) return;
    claims.push_back({start + (address - origin), bytes, use, author_});
  });
  return claims;
}

std::uint64_t Job::digest() const {
  std::uint64_t sum = 0;
  for_each_run(order_.plan, near(), [&](std::uintptr_t address, std::size_t bytes) {
    sum = sum * 31 + std::hash<std::string_view>()({to_pointer<char>(address), bytes});
  });
  return sum;
}

std::string Job::describe(End end) const {
  const CopyPlan::Bounds& bounds = order_.plan.bounds(end);
  return checker_.atlas.describe(checker_.atlas.spot_of(place(end), bounds.low),
                                 bounds.high - bounds.low);
}

}  // namespace transom::detail::checking
