#include "mpi/engine/check/deferred_request.hpp"

#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "mpi/engine/check/side_bytes.hpp"

namespace transom::detail::checking {

std::vector<MemoryAccess> accesses_of(const RaceDetector& detector, const CopyPlan& plan, Side side,
                                      const GlobalPtr& ptr, AccessMode mode, const Caller& caller) {
  const std::uintptr_t origin = plan.bounds(side).low;
  const Location start = detector.buffers.location_of(ptr, origin);
  std::vector<MemoryAccess> accesses;
  for_each_pattern(plan, side, [&](std::uintptr_t address, const RunPattern& pattern) {
    constexpr std::size_t more_than_a_table_holds = std::size_t{1} << 20U;
    if (accesses.size() == more_than_a_table_holds) return;
    accesses.push_back({start + (address - origin), pattern, mode, caller});
  });
  return accesses;
}

DeferredRequest::DeferredRequest(RaceDetector& detector, TransferSink& sink, const Caller& caller,
                                 const PlannedTransfer& transfer)
    : detector_(detector), sink_(sink), caller_(caller), transfer_(transfer) {
  for (const Side side : {destination, source}) {
    refs_[side].add(ptr(side).buffer);
    const std::span list = transfer.plan.indices(side);
    if (list.empty()) continue;
    indices_[side].assign(list.begin(), list.end());
    transfer_.plan = transfer_.plan.with_indices(side, indices_[side].data());
  }
  if (transfer.mode.is_source_transient) held_ = snapshot_source(transfer.plan);
  accesses_ = detector.add_accesses(
      {accesses_of(destination), held_ ? std::vector<MemoryAccess>() : accesses_of(source)});
  if (held_) return;
  if (is_get()) {
    Fault none;
    // A source that overlaps the destination must be read before that is poisoned.
    if (is_mapped(ptr(source)) && may_overlap(transfer.plan)) issue(none, true);
    poison_destination(transfer.plan);
  }
  digest_ = digest_of(transfer.plan, local());
}

DeferredRequest::~DeferredRequest() {
  for (RaceDetector::Ids& accesses : accesses_) detector_.release(accesses);
}

void DeferredRequest::issue(Fault& fault, bool early) {
  if (is_issued_) return check_issued_source(fault);
  const CopyPlan& plan = transfer_.plan;
  if (is_get() && early) {
    held_ = std::make_unique_for_overwrite<std::byte[]>(plan.bytes());
  } else {
    check_local_side(fault);
    if (!early) digest_.reset();
  }
  require_working_mpi();
  or_fail_permanently([this] { issued_ = submit(); });
  is_issued_ = true;
  if (is_get()) return;
  held_.reset();
  if (ptr(destination).local && may_overlap(plan)) digest_.reset();  // it overwrote its source
}

void DeferredRequest::issue_for_signal(Fault& fault) {
  issue(fault, true);
  is_signalled_ = true;
}

void DeferredRequest::check_issued_source(Fault& fault) const {
  if (!is_get() && !is_signalled_) check_local_side(fault);
}

Request DeferredRequest::submit() {
  if (!held_) return sink_.start(transfer_);
  PlannedTransfer actual = transfer_;
  actual.mode.is_source_transient = !is_get();
  actual.sides[local()] = {address_of(held_.get())};
  actual.plan = transfer_.plan.with_packed(local(), held_.get());
  return sink_.start(actual);
}

void DeferredRequest::free_local_side(Fault& fault) {
  if (is_issued_) {
    check_issued_source(fault);
    issued_.wait_source();
  } else if (!held_) {
    check_local_side(fault);
    held_ = snapshot_source(transfer_.plan);
  }
  digest_.reset();
  detector_.release(accesses_[source]);
  refs_[source].clear();
}

void DeferredRequest::deliver(Fault& fault) {
  if (!is_get() || !held_) return;
  check_local_side(fault);
  copy(transfer_.plan.with_packed(source, held_.get()));
}

void DeferredRequest::check_local_side(Fault& fault) const {
  if (fault || !digest_ || *digest_ == digest_of(transfer_.plan, local())) return;
  fault = is_get() ? concat("the destination of ", caller_.text(), ", ", describe(destination),
                            ", was written before the get of ", describe(source),
                            " was complete. Call wait() or flush() first")
                   : concat("the source of ", caller_.text(), ", ", describe(source),
                            ", was changed on its way to ", describe(destination),
                            ". Call wait_source() or flush() first");
}

void DeferredRequest::link_to_signal(const RaceDetector::Locked& table,
                                     AccessTable::Id signal) const {
  for (const Side side : {destination, source}) {
    if (is_get() && side == destination) continue;
    for (const AccessTable::Id access : accesses_[side])
      table->link_to_signal(access, signal, side != local());
  }
}

void DeferredRequest::release_signalled() {
  detector_.release(accesses_[source]);
  if (is_get()) return;
  detector_.release(accesses_[destination]);
  digest_.reset();
  release_buffers();
}

void DeferredRequest::collect_remote_accesses(const RaceDetector::Locked& table,
                                              std::vector<MemoryAccess>& accesses) const {
  for (const AccessTable::Id access : accesses_[opposite(local())])
    accesses.push_back(table->at(access));
}

std::vector<MemoryAccess> DeferredRequest::accesses_of(Side side) const {
  const AccessMode mode = side == source    ? AccessMode::reads
                          : is_accumulate() ? AccessMode::updates
                                            : AccessMode::writes;
  return checking::accesses_of(detector_, transfer_.plan, side, ptr(side), mode, caller_);
}

std::string DeferredRequest::describe(Side side) const {
  const CopyPlan::Bounds& bounds = transfer_.plan.bounds(side);
  return detector_.buffers.describe(detector_.buffers.location_of(ptr(side), bounds.low),
                                    bounds.high - bounds.low);
}

}  // namespace transom::detail::checking
