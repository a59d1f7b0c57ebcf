#include "mpi/engine/check/checked_engine.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/engine/engine_impl.hpp"

#include <transom/error.hpp>

namespace transom::detail::checking {
namespace {

/// Beyond this an engine flushes, as any request may.
constexpr std::size_t most_weight = 64 * mib;
constexpr std::size_t job_weight = kib;

constexpr std::size_t most_signalled = 64;

}  // namespace

template <class Visit>
void Inspector::for_each_job(Visit visit) {
  for (auto& [rank, lane] : lanes_) {
    for (auto& [ticket, job] : lane.jobs) visit(job);
  }
}

template <class Visit>
void Inspector::for_each_job(const Signalled& signalled, Visit visit) {
  auto& jobs = lanes_[signalled.rank].jobs;
  const auto end = jobs.upper_bound(signalled.last);
  for (auto job = jobs.upper_bound(signalled.after); job != end; ++job) visit(job->second);
}

template <class Step>
auto Inspector::without_lock(Step step) {
  struct Relock {
    std::mutex& mutex;
    ~Relock() { mutex.lock(); }
  };
  jobs_mutex_.unlock();
  const Relock relock{jobs_mutex_};
  return step();
}

/// A wait that ends by telling of a refusal has done its work, and may be repeated.
template <class Step>
void Inspector::keeping_refusals(Step step) {
  for (;;) {
    try {
      return step();
    } catch (const Refused& refusal) {
      if (!fault_) fault_ = without_prefix(refusal.what());
    }
  }
}

Inspector::Turn Inspector::enter(const Call& call) {
  const Author author(rank_, number_, call.operation, call.where);
  std::unique_lock turn(in_use_, std::defer_lock);
  if (is_retired_) turn.lock();  // its requests and the area's fences may come from any thread
  {
    const std::scoped_lock lock(call_mutex_);
    if (!turn && !turn.try_lock()) {
      throw CheckError(concat(author.text(), " uses an engine while another thread is in ",
                              call_.text(), ". Give each thread an engine of its own"));
    }
    call_ = author;
  }
  keeps_copy_ = call.keeps_copy;
  std::unique_lock jobs(jobs_mutex_);
  review_signalled();
  return {std::move(turn), std::move(jobs)};
}

void Inspector::report() {
  if (fault_) throw CheckError(*std::exchange(fault_, {}));
}

void Inspector::require_alive(const Region& region) const {
  checker_.atlas.require_alive(call_, region.place,
                               region.size() != 0 ? bounds_of(region) : CopyPlan::Bounds{});
}

void Inspector::require_alive(const Place& place, std::size_t bytes) const {
  checker_.atlas.require_alive(call_, place, {place.address, place.address + bytes});
}

/// Costs a round trip for a view that was taken from another rank's handle.
void Inspector::require_current(const Place& place) {
  const auto expected = checker_.stamps ? checker_.stamps->expectation_of(place) : std::nullopt;
  if (!expected || (place.direct == nullptr && !checker_.fabric.team.may_enter_mpi())) return;
  const Place here{address_of(&stamp_)};
  const CopyPlan plan(here.address, expected->place.address, sizeof stamp_, sizeof stamp_);
  or_fail_for_good([&] { engine_->copy(Verb::get, here, expected->place, plan, nullptr).wait(); });
  if (stamp_ == expected->stamp) return;
  throw CheckError(concat(call_.text(), " uses a stale handle, of a heap buffer of ",
                          expected->bytes, " bytes that rank ", place.rank, " has dropped",
                          stamp_ != 0 ? ", and whose memory it has reused" : "",
                          ". Keep a heap buffer until all ranks' requests on it are complete"));
}

Request Inspector::copy(Verb verb, const Region& to, const Region& from, const Signal* signal) {
  for (const Region* side : {&to, &from}) require_alive(*side);
  return admit({verb, to.place, from.place, plan_copy(verb, to, from), {}}, signal);
}

Request Inspector::copy(Verb verb, const Run& run, const Signal* signal) {
  for (const Place* side : {&run.to, &run.from}) require_alive(*side, run.count * run.element_size);
  return admit({verb, run.to, run.from, plan_of(run), {}}, signal);
}

Request Inspector::accumulate(const Region& to, const Region& from, Scalar scalar, Op op) {
  for (const Region* side : {&to, &from}) require_alive(*side);
  return admit({keeps_copy_ ? Verb::put_value : Verb::put, to.place, from.place,
                plan_accumulate(to, from), Job::Arithmetic{scalar, op}},
               nullptr);
}

Request Inspector::accumulate(const Run& run, Scalar scalar, Op op) {
  for (const Place* side : {&run.to, &run.from}) require_alive(*side, run.count * run.element_size);
  return admit({keeps_copy_ ? Verb::put_value : Verb::put, run.to, run.from, plan_of(run),
                Job::Arithmetic{scalar, op}},
               nullptr);
}

Request Inspector::admit(const Job::Order& order, const Signal* signal) {
  // An empty request makes the engine's own checks, and moves nothing.
  const CopyPlan empty(order.to.address, order.from.address, 0, 1);
  order.arithmetic ? engine_->accumulate(order.to, order.from, empty, order.arithmetic->scalar,
                                         order.arithmetic->op)
                   : engine_->copy(order.verb, order.to, order.from, empty, nullptr);
  const Place& far = order.verb == Verb::get ? order.from : order.to;
  const int rank = far.owner != nullptr ? far.rank : rank_;
  if (signal != nullptr) static_cast<void>(engine_->counter(call_.operation.data(), *signal, rank));

  Ticket ticket = 0;
  if (order.plan.bytes() > 0) {
    const Team& team = checker_.fabric.team;
    const bool needs_mpi = !far.local && far.direct == nullptr;
    if (needs_mpi && (order.verb == Verb::get || signal != nullptr)) {
      team.require_mpi("a get or a signal off the shared route");
    }
    for (const Place* side : {&order.to, &order.from}) require_current(*side);
    if (weight_ > most_weight && (team.may_enter_mpi() || !checker_.fabric.uses_mpi()))
      complete_all();
    ticket = ++last_ticket_;
    const Job& job =
        lanes_[rank].jobs.try_emplace(ticket, checker_, *engine_, call_, order).first->second;
    weight_ += job_weight + job.bytes_held();
  }
  if (signal != nullptr) notify(rank, *signal);
  return request(rank, ticket);
}

std::uint64_t Inspector::update(const Place& target, std::size_t count, const Update& how) {
  const std::size_t bytes = size_of(how.scalar);
  require_alive(target, count * bytes);
  if (count == 1 && target.owner != nullptr && target.owner->domain == engine_->area().get()) {
    require_current(target);
    const Claim claim{checker_.atlas.spot_of(target, target.address), bytes, Use::updates, call_};
    auto granted = checker_.grant({std::vector{claim}, {}});
    checker_.release(granted.front());
  }
  return engine_->update(target, count, how);
}

/// On this node the claims stand until the target has waited. Another node's could not say so.
void Inspector::notify(int rank, const Signal& signal) {
  const Place counter = engine_->counter("notify", signal, rank);
  Lane& lane = lanes_[rank];
  Signalled sent{0, rank, std::exchange(lane.last_signalled, last_ticket_), last_ticket_};
  for_each_job(sent, [&](Job& job) {
    job.issue_for_signal(fault_);
    weight_ += job.bytes_held();
  });
  if (checker_.fabric.team.neighbour_index(rank)) {
    const SignalRef& ref = Access::inside(signal);
    const std::uint64_t count = value_of(ref.counters->mapped(rank) + ref.index * sizeof(Counter));
    const Spot spot = checker_.atlas.spot_of(counter, counter.address);
    const Checker::Locked table = checker_.table();
    sent.flag = table->raise({call_, spot, count + 1, ++signals_});
    for_each_job(sent, [&](const Job& job) { job.follow(table, sent.flag); });
  }
  sent.counter.add(counter.owner);
  signalled_.push_back(sent);
  is_latest_signal_new_ = sent.flag != 0;
  // Without a flag of its own, it could not end the earlier ones.
  while (!signalled_.empty() && (signalled_.size() > most_signalled || sent.flag == 0)) {
    end(signalled_.front());
    signalled_.pop_front();
  }
  engine_->notify(rank, signal);
}

void Inspector::review_signalled() {
  const auto is_seen = [&](const Signalled& one) { return checker_.table()->is_seen(one.flag); };
  if (std::exchange(is_latest_signal_new_, false)) inspect(signalled_.back());
  for (; !signalled_.empty() && is_seen(signalled_.front()); signalled_.pop_front()) {
    end(signalled_.front());
  }
}

/// Until the target has seen it, the application cannot have learned that the sources are free.
void Inspector::inspect(const Signalled& signalled) {
  const auto is_seen = [&] { return checker_.table()->is_seen(signalled.flag); };
  if (is_seen()) return;  // they may be gone
  Job::Fault found;
  for_each_job(signalled, [&](const Job& job) { job.inspect_near_end(found); });
  if (found && !fault_ && !is_seen()) fault_ = found;
}

void Inspector::inspect_signalled(std::optional<Ticket> only) {
  for (const Signalled& one : signalled_) {
    if (!only || (one.after < *only && *only <= one.last)) inspect(one);
  }
}

void Inspector::end(const Signalled& signalled) {
  for_each_job(signalled, [](Job& job) { job.release_signalled(); });
  if (signalled.flag != 0) checker_.table()->lower(signalled.flag);
}

void Inspector::see(const Signal& signal, std::uint64_t count) {
  const Place own = engine_->counter("wait", signal, rank_);
  const Spot spot = checker_.atlas.spot_of(own, own.address);
  checker_.table()->see(spot, count);
}

void Inspector::wait(const Signal& signal, std::uint64_t count) {
  report();  // the wait might never end for it
  without_lock([&] { engine_->wait(signal, count); });
  see(signal, count);
}

bool Inspector::test(const Signal& signal, std::uint64_t count) {
  if (!engine_->test(signal, count)) return false;
  see(signal, count);
  return true;
}

void Inspector::flush() {
  inspect_signalled();
  complete_all();
}

void Inspector::fence() {
  Job::Fault fault;
  const auto orphans = checker_.take_orphans();
  try {
    without_lock([&] { fence_all(fault); });
  } catch (...) {
    for (const auto& orphan : orphans) checker_.keep_orphan(orphan);
    if (!fault_) fault_ = fault;
    throw;
  }
  if (!fault_) fault_ = fault;
}

/// No rank may go on until all have withdrawn the claims that the fence has ended.
void Inspector::fence_all(Job::Fault& fault) {
  Fabric& fabric = checker_.fabric;
  if (fabric.uses_mpi()) fabric.team.require_mpi("a fence off the shared route");
  std::vector<std::pair<std::shared_ptr<Inspector>, Ticket>> issued;
  for (const auto& one : checker_.inspectors()) {
    const std::scoped_lock lock(one->jobs_mutex_);
    one->inspect_signalled();
    one->for_each_job([&](Job& job) { job.issue(fault, false); });
    issued.emplace_back(one, one->last_ticket_);
  }
  engine_->complete_and_meet();
  if (fabric.team.spans_nodes()) {
    std::vector<Claim> claims;
    for (const auto& [one, last] : issued) one->collect_far_claims(last, claims);
    const auto conflict = checker_.compare_across_nodes(claims);
    if (!fault) fault = conflict;
    fabric.agreement.meet(Collective::fence);
  }
  for (const auto& [one, last] : issued) {
    const std::scoped_lock lock(one->jobs_mutex_);
    one->forget_through(last, fault);
  }
  fabric.synchronize();
  fabric.agreement.meet(Collective::fence);
  fabric.roster.report_refusals();
}

void Inspector::collect_far_claims(Ticket last, std::vector<Claim>& claims) {
  const std::scoped_lock lock(jobs_mutex_);
  const Checker::Locked table = checker_.table();
  for (const auto& [rank, lane] : lanes_) {
    if (checker_.fabric.team.neighbour_index(rank)) continue;
    for (const auto& [ticket, job] : lane.jobs) {
      if (ticket <= last) job.collect_far_claims(table, claims);
    }
  }
}

void Inspector::progress() {
  push();
  engine_->progress();
}

void Inspector::push() {
  for (auto& [rank, lane] : lanes_) {
    for (auto next = lane.jobs.upper_bound(last_pushed_); next != lane.jobs.end(); ++next) {
      next->second.issue(fault_, true);
      weight_ += next->second.bytes_held();
    }
  }
  last_pushed_ = last_ticket_;
}

MPI_Status Inspector::wait(MPI_Request& request) {
  return without_lock([&] { return engine_->wait(request); });
}

Job* Inspector::find(int rank, Ticket ticket) {
  auto& jobs = lanes_[rank].jobs;
  const auto found = jobs.find(ticket);
  return found != jobs.end() ? &found->second : nullptr;
}

/// The first test always fails, as it may on a network.
bool Inspector::test(int rank, Ticket ticket) {
  return attend({"test of a request"}, [&] {
    Job* const job = find(rank, ticket);
    if (job == nullptr) return true;
    if (!std::exchange(job->was_tested, true)) return false;
    job->issue(fault_, true);
    if (!job->issued().test()) return false;
    complete(rank, ticket);
    return true;
  });
}

void Inspector::wait(int rank, Ticket ticket) {
  attend({"wait for a request"}, [&] {
    inspect_signalled(ticket);
    complete(rank, ticket);
  });
}

void Inspector::wait_source(int rank, Ticket ticket) {
  attend({"wait_source"}, [&] {
    inspect_signalled(ticket);
    Job* const job = find(rank, ticket);
    if (job == nullptr || job->is_get()) return complete(rank, ticket);
    job->free_near_end(fault_);
    weight_ += job->bytes_held();
  });
}

void Inspector::complete(int rank, Ticket ticket) {
  Job* const job = find(rank, ticket);
  if (job == nullptr) return;
  job->issue(fault_, false);
  keeping_refusals([job] { job->issued().wait(); });
  job->deliver(fault_);
  lanes_[rank].jobs.erase(ticket);
}

void Inspector::complete_all() {
  for_each_job([&](Job& job) { job.issue(fault_, false); });
  if (engine_ != nullptr) {
    keeping_refusals([this] { engine_->flush(); });
  } else {
    for_each_job([this](const Job& job) { keeping_refusals([&job] { job.issued().wait(); }); });
  }
  forget_through(last_ticket_, fault_);
}

/// The jobs up to that ticket must be complete.
void Inspector::forget_through(Ticket last, Job::Fault& fault) {
  for (; !signalled_.empty() && signalled_.front().last <= last; signalled_.pop_front()) {
    end(signalled_.front());
  }
  is_latest_signal_new_ = is_latest_signal_new_ && !signalled_.empty();
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    auto& jobs = next->second.jobs;
    for (; !jobs.empty() && jobs.begin()->first <= last; jobs.erase(jobs.begin())) {
      jobs.begin()->second.deliver(fault);
    }
    next = jobs.empty() ? lanes_.erase(next) : std::next(next);
  }
  if (lanes_.empty()) weight_ = 0;
}

void Inspector::free_near_ends(const CopyPlan::Bounds& memory) {
  for (auto& [rank, lane] : lanes_) {
    for (auto next = lane.jobs.begin(); next != lane.jobs.end();) {
      auto& [ticket, job] = *next++;
      if (!job.touches(memory)) continue;
      // A heap reuses its blocks at once, but only MPI may be able to complete an accumulate.
      const bool ends_here =
          rank == rank_ && (!job.is_accumulate() || checker_.fabric.team.may_enter_mpi());
      if (job.is_get() || ends_here) {
        complete(rank, ticket);
      } else {
        keeping_refusals([this, &put = job] { put.free_near_end(fault_); });
      }
    }
  }
}

bool Inspector::retire() {
  const Turn turn = enter({"destructor"});
  is_retired_ = true;
  inspect_signalled();
  free_near_ends(all_memory);
  bool has_puts_left = false;
  for_each_job([&](Job& job) {
    job.issue(fault_, false);
    job.unpin();
    has_puts_left = true;
  });
  for (Signalled& one : signalled_) one.counter.clear();  // the area completes it before any reuse
  engine_ = nullptr;
  if (!has_puts_left) forget_through(last_ticket_, fault_);
  if (fault_) warn(*std::exchange(fault_, {}));
  return has_puts_left;
}

void Inspector::complete_for_area() {
  const std::scoped_lock lock(jobs_mutex_);
  complete_all();
  if (fault_) warn(*std::exchange(fault_, {}));
}

void Inspector::give_back(const CopyPlan::Bounds& memory) {
  const std::scoped_lock lock(jobs_mutex_);
  if (engine_ != nullptr) free_near_ends(memory);
}

}  // namespace transom::detail::checking
