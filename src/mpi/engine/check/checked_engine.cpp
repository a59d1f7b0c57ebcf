#include "mpi/engine/check/checked_engine.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/scope_exit.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::checking {
namespace {

/// An engine flushes once its held requests take this much memory, as any request is allowed to.
constexpr std::size_t most_weight = 64 * mib;
constexpr std::size_t request_weight = kib;

constexpr std::size_t most_signalled = 64;

}  // namespace

template <class Visit>
void CheckedEngine::for_each_request(Visit visit) {
  for (auto& [rank, peer] : peers_) {
    for (auto& [sequence, deferred] : peer.requests) visit(deferred);
  }
}

template <class Visit>
void CheckedEngine::for_each_request(const Signalled& signalled, Visit visit) {
  auto& requests = peers_[signalled.rank].requests;
  const auto end = requests.upper_bound(signalled.last);
  for (auto deferred = requests.upper_bound(signalled.after); deferred != end; ++deferred)
    visit(deferred->second);
}

template <class Step>
auto CheckedEngine::without_lock(Step step) {
  requests_mutex_.unlock();
  const ScopeExit relock([this] { requests_mutex_.lock(); });
  return step();
}

/// Keeps a RemoteError as the fault. A wait that throws one has done its work, and may be repeated.
template <class Step>
void CheckedEngine::deferring_remote_errors(Step step) {
  for (;;) {
    try {
      return step();
    } catch (const RemoteError& error) {
      if (!fault_) fault_ = without_prefix(error.what());
    }
  }
}

std::shared_ptr<CheckedEngine> CheckedEngine::in_front_of(EngineImpl& engine) {
  auto* const detector = engine.area()->extension<RaceDetector>();
  if (detector == nullptr) return nullptr;
  engine.hold_batches_back();
  const auto made = std::make_shared<CheckedEngine>(*detector, engine);
  CompletionSource::publish(made);
  made->number_ = detector->add(made);
  return {made.get(), [made, detector](CheckedEngine* /*same*/) {
            or_end_job("an engine's requests may still touch memory that is being freed", [&] {
              if (made->retire()) detector->adopt(made);
            });
          }};
}

CheckedEngine::CallLocks CheckedEngine::enter(const CallInfo& call) {
  const Caller caller(rank_, number_, call.name, call.where);
  std::unique_lock engine_lock(in_use_, std::defer_lock);
  if (is_retired_) engine_lock.lock();  // any thread may wait for a retired engine's requests
  {
    const std::scoped_lock lock(call_mutex_);
    if (!engine_lock && !engine_lock.try_lock()) {
      throw CheckError(concat(caller.text(), " uses an engine while another thread is in ",
                              call_.text(), ". Give each thread an engine of its own"));
    }
    call_ = caller;
  }

  std::unique_lock requests(requests_mutex_);
  review_signalled();
  return {std::move(engine_lock), std::move(requests)};
}

void CheckedEngine::report() {
  if (fault_) throw CheckError(*std::exchange(fault_, {}));
}

/// Throws if `ptr` came from a stale heap handle. That costs a round trip if the handle is remote.
void CheckedEngine::require_current(const GlobalPtr& ptr) {
  const auto expected = detector_.stamps ? detector_.stamps->expectation_of(ptr) : std::nullopt;
  if (!expected || (ptr.direct == nullptr && !detector_.context.team.may_enter_mpi())) return;
  const GlobalPtr local{address_of(&stamp_)};
  const CopyPlan plan(local.address, expected->ptr.address, sizeof stamp_, sizeof stamp_);
  or_fail_permanently([&] { engine_->start({get_mode, {local, expected->ptr}, plan}).wait(); });
  if (stamp_ == expected->stamp) return;
  throw CheckError(concat(call_.text(), " uses a stale handle, of a heap buffer of ",
                          expected->bytes, " bytes that rank ", ptr.rank, " has freed",
                          stamp_ != 0 ? ", and whose memory it has reused" : "",
                          ". Keep a heap buffer until all ranks' requests on it are complete"));
}

Request CheckedEngine::submit(const Transfer& given) {
  // This check comes first, as the others dereference the buffers.
  for (const ViewDescriptor* side : {&given.to, &given.from}) {
    detector_.buffers.require_alive(call_, side->ptr,
                                    side->size() != 0 ? bounds_of(*side) : CopyPlan::Bounds{});
  }
  const int rank = engine_->checks().check(given);
  const Request made = defer(rank, PlannedTransfer::of(given), given.signal != nullptr);
  if (given.signal != nullptr) notify(rank, *given.signal);
  return made;
}

Request CheckedEngine::start(const PlannedTransfer& transfer) {
  return defer(transfer.sides[transfer.remote()].rank, transfer, false);
}

Request CheckedEngine::defer(int rank, const PlannedTransfer& transfer, bool signal_follows) {
  if (transfer.plan.bytes() == 0) return {};
  const Team& team = detector_.context.team;
  if (!is_mapped(transfer.sides[transfer.remote()]) && (transfer.is_get() || signal_follows)) {
    team.require_mpi("a get or a signal off the shared route");
  }
  for (const GlobalPtr& side : transfer.sides) require_current(side);
  if (weight_ > most_weight && (team.may_enter_mpi() || !detector_.context.uses_mpi()))
    complete_all();
  const SequenceNumber sequence = ++last_sequence_;
  const DeferredRequest& deferred =
      peers_[rank]
          .requests.try_emplace(sequence, detector_, *engine_, call_, transfer)
          .first->second;
  weight_ += request_weight + deferred.bytes_held();
  return request(rank, sequence);
}

/// It reads and writes the values, so no request may be pending on them.
void CheckedEngine::all_reduce(const ViewDescriptor& values, Operation operation) {
  detector_.buffers.require_alive(call_, values.ptr,
                                  values.size() != 0 ? bounds_of(values) : CopyPlan::Bounds{});
  engine_->checks().check_in_place("all_reduce", values.ptr);
  if (values.size() != 0) {
    const CopyPlan plan("all_reduce", values, values);
    auto added = detector_.add_accesses(
        {accesses_of(detector_, plan, destination, values.ptr, AccessMode::writes, call_), {}});
    detector_.release(added.front());
  }
  report();  // first, as the fault might keep the other ranks from coming
  without_lock([&] { engine_->all_reduce(values, operation); });
}

std::uint64_t CheckedEngine::update(const GlobalPtr& target, std::size_t count,
                                    const AtomicOp& how) {
  const std::size_t bytes = size_of(how.type);
  detector_.buffers.require_alive(call_, target, {target.address, target.address + count * bytes});
  if (count == 1 && target.buffer != nullptr && target.buffer->area_base == engine_->area().get()) {
    require_current(target);
    const MemoryAccess access{
        detector_.buffers.location_of(target, target.address), {bytes}, AccessMode::updates, call_};
    auto added = detector_.add_accesses({std::vector{access}, {}});
    detector_.release(added.front());
  }
  return engine_->update(target, count, how);
}

/// Accesses to a rank of this node are pending until that has waited for the signal. A rank of
/// another node cannot mark the signal as seen, so accesses to it end here.
void CheckedEngine::notify(int rank, const Signal& signal) {
  const GlobalPtr counter = engine_->counter("notify", signal, rank);
  PeerRequests& peer = peers_[rank];
  Signalled sent{0, rank, std::exchange(peer.last_signalled, last_sequence_), last_sequence_};
  for_each_request(sent, [&](DeferredRequest& deferred) {
    deferred.issue_for_signal(fault_);
    weight_ += deferred.bytes_held();
  });
  if (detector_.context.team.node_rank_of(rank)) {
    const SignalRef& ref = Access::inside(signal);
    const std::uint64_t count =
        value_of(ref.counters->mapped(rank) + ref.index * sizeof(SignalWords));
    const Location location = detector_.buffers.location_of(counter, counter.address);
    const RaceDetector::Locked table = detector_.table();
    sent.id = table->add_signal({call_, location, count + 1, ++signals_});
    for_each_request(
        sent, [&](const DeferredRequest& deferred) { deferred.link_to_signal(table, sent.id); });
  }
  sent.counter.add(counter.buffer);
  signalled_.push_back(sent);
  is_latest_signal_new_ = sent.id != 0;
  // A signal that is not in the table cannot end the earlier ones when it is seen, so end them now.
  while (!signalled_.empty() && (signalled_.size() > most_signalled || sent.id == 0))
    end_oldest_signal();
  engine_->notify(rank, signal);
}

void CheckedEngine::review_signalled() {
  if (std::exchange(is_latest_signal_new_, false)) check_sources(signalled_.back());
  while (!signalled_.empty() && detector_.table()->is_seen(signalled_.front().id))
    end_oldest_signal();
}

/// Until the target has seen the signal, the application cannot know that the sources are free.
void CheckedEngine::check_sources(const Signalled& signalled) {
  const auto is_seen = [&] { return detector_.table()->is_seen(signalled.id); };
  if (is_seen()) return;  // the sources may have been freed
  DeferredRequest::Fault found;
  for_each_request(signalled,
                   [&](const DeferredRequest& deferred) { deferred.check_local_side(found); });
  if (found && !fault_ && !is_seen()) fault_ = found;
}

void CheckedEngine::check_signalled(std::optional<SequenceNumber> only) {
  for (const Signalled& one : signalled_) {
    if (!only || (one.after < *only && *only <= one.last)) check_sources(one);
  }
}

void CheckedEngine::end_oldest_signal() {
  const Signalled& signalled = signalled_.front();
  for_each_request(signalled, [](DeferredRequest& deferred) { deferred.release_signalled(); });
  if (signalled.id != 0) detector_.table()->remove_signal(signalled.id);
  signalled_.pop_front();
}

void CheckedEngine::mark_seen(const Signal& signal, std::uint64_t count) {
  const GlobalPtr own = engine_->counter("wait", signal, rank_);
  const Location location = detector_.buffers.location_of(own, own.address);
  detector_.table()->mark_seen(location, count);
}

void CheckedEngine::wait(const Signal& signal, std::uint64_t count) {
  report();  // first, as the fault might keep the wait from ending
  without_lock([&] { engine_->wait(signal, count); });
  mark_seen(signal, count);
}

bool CheckedEngine::test(const Signal& signal, std::uint64_t count) {
  if (!engine_->test(signal, count)) return false;
  mark_seen(signal, count);
  return true;
}

void CheckedEngine::flush() {
  check_signalled();
  complete_all();
}

void CheckedEngine::flush(int rank) {
  engine_->area()->check_rank("flush", rank);
  check_signalled();
  auto& requests = peers_[rank].requests;
  for (auto& [sequence, deferred] : requests) deferred.issue(fault_, false);
  deferring_remote_errors([&] { engine_->flush(rank); });
  while (!requests.empty()) complete(rank, requests.begin()->first);
}

void CheckedEngine::fence() {
  DeferredRequest::Fault fault;
  const auto orphans = detector_.take_orphans();
  try {
    without_lock([&] { fence_all(fault); });
  } catch (...) {
    for (const auto& orphan : orphans) detector_.keep_orphan(orphan);
    if (!fault_) fault_ = fault;
    throw;
  }
  if (!fault_) fault_ = fault;
}

/// The last barrier holds each rank until all have removed the accesses that the fence has ended.
void CheckedEngine::fence_all(DeferredRequest::Fault& fault) {
  AreaContext& context = detector_.context;
  if (context.uses_mpi()) context.team.require_mpi("a fence off the shared route");
  std::vector<std::pair<std::shared_ptr<CheckedEngine>, SequenceNumber>> issued;
  for (const auto& held : detector_.engines()) {
    const auto one = std::static_pointer_cast<CheckedEngine>(held);
    const std::scoped_lock lock(one->requests_mutex_);
    one->check_signalled();
    one->for_each_request([&](DeferredRequest& deferred) { deferred.issue(fault, false); });
    issued.emplace_back(one, one->last_sequence_);
  }
  engine_->complete_and_barrier();
  if (context.team.spans_nodes()) {
    std::vector<MemoryAccess> accesses;
    for (const auto& [one, last] : issued) one->collect_remote_accesses(last, accesses);
    const auto conflict = detector_.compare_across_nodes(accesses);
    if (!fault) fault = conflict;
    context.collectives.barrier(calls::fence);
  }
  for (const auto& [one, last] : issued) {
    const std::scoped_lock lock(one->requests_mutex_);
    one->forget_through(last, fault);
  }
  context.synchronize();
  context.collectives.barrier(calls::fence);
  context.channels.throw_remote_errors();
}

void CheckedEngine::collect_remote_accesses(SequenceNumber last,
                                            std::vector<MemoryAccess>& accesses) {
  const std::scoped_lock lock(requests_mutex_);
  const RaceDetector::Locked table = detector_.table();
  for (const auto& [rank, peer] : peers_) {
    if (detector_.context.team.node_rank_of(rank)) continue;
    for (const auto& [sequence, deferred] : peer.requests) {
      if (sequence <= last) deferred.collect_remote_accesses(table, accesses);
    }
  }
}

void CheckedEngine::progress() {
  for (auto& [rank, peer] : peers_) {
    for (auto next = peer.requests.upper_bound(last_issued_); next != peer.requests.end(); ++next) {
      next->second.issue(fault_, true);
      weight_ += next->second.bytes_held();
    }
  }
  last_issued_ = last_sequence_;
  engine_->progress();
}

MPI_Status CheckedEngine::wait(MPI_Request& request) {
  return without_lock([&] { return engine_->wait(request); });
}

DeferredRequest* CheckedEngine::find(int rank, SequenceNumber sequence) {
  auto& requests = peers_[rank].requests;
  const auto found = requests.find(sequence);
  return found != requests.end() ? &found->second : nullptr;
}

/// The first test always fails, as it may on a network.
bool CheckedEngine::test(int rank, SequenceNumber sequence) {
  return run_call({"test of a request"}, [&] {
    DeferredRequest* const deferred = find(rank, sequence);
    if (deferred == nullptr) return true;
    if (!std::exchange(deferred->was_tested, true)) return false;
    deferred->issue(fault_, true);
    if (!deferred->issued().test()) return false;
    complete(rank, sequence);
    return true;
  });
}

void CheckedEngine::wait(int rank, SequenceNumber sequence) {
  run_call({"wait for a request"}, [&] {
    check_signalled(sequence);
    complete(rank, sequence);
  });
}

void CheckedEngine::wait_source(int rank, SequenceNumber sequence) {
  run_call({"wait_source"}, [&] {
    check_signalled(sequence);
    DeferredRequest* const deferred = find(rank, sequence);
    if (deferred == nullptr || deferred->is_get()) return complete(rank, sequence);
    deferred->free_local_side(fault_);
    weight_ += deferred->bytes_held();
  });
}

void CheckedEngine::complete(int rank, SequenceNumber sequence) {
  DeferredRequest* const deferred = find(rank, sequence);
  if (deferred == nullptr) return;
  deferred->issue(fault_, false);
  deferring_remote_errors([deferred] { deferred->issued().wait(); });
  deferred->deliver(fault_);
  peers_[rank].requests.erase(sequence);
}

void CheckedEngine::complete_all() {
  for_each_request([&](DeferredRequest& deferred) { deferred.issue(fault_, false); });
  if (engine_ != nullptr) {
    deferring_remote_errors([this] { engine_->flush(); });
  } else {
    for_each_request([this](const DeferredRequest& deferred) {
      deferring_remote_errors([&deferred] { deferred.issued().wait(); });
    });
  }
  forget_through(last_sequence_, fault_);
}

/// Delivers and erases the requests up to `last`, which must be complete.
void CheckedEngine::forget_through(SequenceNumber last, DeferredRequest::Fault& fault) {
  while (!signalled_.empty() && signalled_.front().last <= last) end_oldest_signal();
  is_latest_signal_new_ = is_latest_signal_new_ && !signalled_.empty();
  for (auto next = peers_.begin(); next != peers_.end();) {
    auto& requests = next->second.requests;
    for (; !requests.empty() && requests.begin()->first <= last; requests.erase(requests.begin())) {
      requests.begin()->second.deliver(fault);
    }
    next = requests.empty() ? peers_.erase(next) : std::next(next);
  }
  if (peers_.empty()) weight_ = 0;
}

void CheckedEngine::free_local_sides(const CopyPlan::Bounds& memory) {
  for (auto& [rank, peer] : peers_) {
    for (auto next = peer.requests.begin(); next != peer.requests.end();) {
      auto& [sequence, deferred] = *next++;
      if (!deferred.touches(memory)) continue;
      // A heap reuses its blocks at once, but only MPI may be able to complete an accumulate.
      const bool completes_locally =
          rank == rank_ && (!deferred.is_accumulate() || detector_.context.team.may_enter_mpi());
      if (deferred.is_get() || completes_locally) {
        complete(rank, sequence);
      } else {
        deferring_remote_errors([this, &put = deferred] { put.free_local_side(fault_); });
      }
    }
  }
}

bool CheckedEngine::retire() {
  const CallLocks locks = enter({"destructor"});
  is_retired_ = true;
  check_signalled();
  free_local_sides(all_memory);
  bool has_puts_left = false;
  for_each_request([&](DeferredRequest& deferred) {
    deferred.issue(fault_, false);
    deferred.release_buffers();
    has_puts_left = true;
  });
  for (Signalled& one : signalled_) one.counter.clear();  // the area completes signals before reuse
  engine_ = nullptr;
  if (!has_puts_left) forget_through(last_sequence_, fault_);
  if (fault_) warn(*std::exchange(fault_, {}));
  return has_puts_left;
}

void CheckedEngine::complete_for_area() {
  const std::scoped_lock lock(requests_mutex_);
  complete_all();
  if (fault_) warn(*std::exchange(fault_, {}));
}

void CheckedEngine::wait_until_unused(const CopyPlan::Bounds& memory) {
  const std::scoped_lock lock(requests_mutex_);
  if (engine_ != nullptr) free_local_sides(memory);
}

}  // namespace transom::detail::checking
