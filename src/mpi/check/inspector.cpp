#include "mpi/check/inspector.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "mpi/engine_state.hpp"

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

std::unique_lock<std::mutex> Inspector::enter(const Call& call) {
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
  review_signalled();
  return turn;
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
    if (!far.local && far.direct == nullptr)
      checker_.fabric.team.require_mpi("a request to another rank");
    if (weight_ > most_weight) complete_all();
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
  engine_->wait(signal, count);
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

/// No rank may go on until all have withdrawn the claims that the fence has ended.
void Inspector::fence() {
  Fabric& fabric = checker_.fabric;
  inspect_signalled();
  const auto orphans = checker_.take_orphans();
  try {
    for_each_job([&](Job& job) { job.issue(fault_, false); });
    engine_->fence();
  } catch (...) {
    for (const auto& orphan : orphans) checker_.adopt(orphan);
    throw;
  }
  if (fabric.team.spans_nodes()) {
    std::vector<Claim> claims;
    collect_far_claims(claims);
    for (const auto& orphan : orphans) {
      const std::scoped_lock turn(orphan->in_use_);
      orphan->collect_far_claims(claims);
    }
    const auto conflict = checker_.compare_across_nodes(claims);
    if (!fault_) fault_ = conflict;
    fabric.agreement.meet(Collective::fence);
  }
  forget_all();
  for (const auto& orphan : orphans) orphan->complete_for_area();
  fabric.synchronize();
  fabric.agreement.meet(Collective::fence);
}

void Inspector::collect_far_claims(std::vector<Claim>& claims) {
  const Checker::Locked table = checker_.table();
  for (const auto& [rank, lane] : lanes_) {
    if (checker_.fabric.team.neighbour_index(rank)) continue;
    for (const auto& [ticket, job] : lane.jobs) job.collect_far_claims(table, claims);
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
  push();
  return engine_->wait(request);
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
  job->issued().wait();
  job->deliver(fault_);
  lanes_[rank].jobs.erase(ticket);
}

void Inspector::complete_all() {
  for_each_job([&](Job& job) { job.issue(fault_, false); });
  if (engine_ != nullptr) {
    engine_->flush();
  } else {
    for_each_job([](const Job& job) { job.issued().wait(); });
  }
  forget_all();
}

void Inspector::forget_all() {
  for_each_job([&](Job& job) { job.deliver(fault_); });
  for (const Signalled& one : std::exchange(signalled_, {})) end(one);
  lanes_.clear();
  is_latest_signal_new_ = false;
  weight_ = 0;
}

void Inspector::free_near_ends() {
  for (auto& [rank, lane] : lanes_) {
    for (auto next = lane.jobs.begin(); next != lane.jobs.end();) {
      auto& [ticket, job] = *next++;
      job.is_get() || rank == rank_ ? complete(rank, ticket) : job.free_near_end(fault_);
    }
  }
}

bool Inspector::retire() {
  const std::unique_lock turn = enter({"destructor"});
  is_retired_ = true;
  inspect_signalled();
  free_near_ends();
  bool has_puts_left = false;
  for_each_job([&](Job& job) {
    job.issue(fault_, false);
    job.unpin();
    has_puts_left = true;
  });
  for (Signalled& one : signalled_) one.counter.clear();  // the area completes it before any reuse
  engine_ = nullptr;
  if (!has_puts_left) forget_all();
  if (fault_) warn(*std::exchange(fault_, {}));
  return has_puts_left;
}

void Inspector::complete_for_area() {
  const std::scoped_lock turn(in_use_);
  complete_all();
  if (fault_) warn(*std::exchange(fault_, {}));
}

}  // namespace transom::detail::checking
