#include "mpi/engine/engine_impl.hpp"

#include "core/copy/copy.hpp"
#include "core/util/text.hpp"
#include "mpi/engine/check/checked_engine.hpp"

#include <transom/error.hpp>

#include <atomic>

namespace transom::detail {
namespace {

constexpr std::size_t small_put_bytes = 256;
constexpr const char* signalling = "a signal off the shared route";

Route copy_route(const Place& place, const Remote& remote) {
  return place.direct != nullptr ? Route::shared : remote.buffer.window->route();
}

/// A signal is an atomic addition, and avoids MPI's where those are unsafe.
Route signal_route(const Place& counter, const Remote& remote) {
  return counter.direct != nullptr ? Route::shared : remote.buffer.window->atomics_route();
}

Remote part_with(const Place& counter) {
  return {static_cast<const Allocation&>(*counter.owner), counter.rank, 0};
}

void require_host(const char* operation, const Place& place) {
  if (is_on_device(place)) require_on_host(operation, "side", place);
}

void check_op(Scalar scalar, Op op) {
  if (op > Op::bit_xor) {
    throw InvalidArgument(concat("accumulate has no operation number ", static_cast<int>(op)));
  }
  if (op >= Op::bit_and && (scalar == Scalar::float32 || scalar == Scalar::float64)) {
    throw InvalidArgument("accumulate cannot apply a bitwise operation to floating-point numbers");
  }
}

}  // namespace

CopyPlan plan_copy(Verb verb, const Region& to, const Region& from) {
  const bool reads_far = verb == Verb::get && !from.place.local && from.place.direct == nullptr;
  return {name_of(verb), to, from, reads_far ? source : destination};
}

CopyPlan plan_accumulate(const Region& to, const Region& from) {
  if (to.indices) throw InvalidArgument("accumulate cannot scatter: only its source may select");
  return {"accumulate", to, from};
}

template <class Visit>
auto EngineState::on(Route route, Visit visit) {
  Channel& way = channel(route);
  const std::scoped_lock lock(way);
  return visit(way);
}

template <class Visit>
void EngineState::on_each(Visit visit) {
  for (const auto& way : channels_) {
    if (!way) continue;
    const std::scoped_lock lock(*way);
    visit(*way);
  }
}

EngineState::EngineState(std::shared_ptr<AreaState> area)
    : area_(std::move(area)), fabric_(area_->fabric("an engine")) {
  if (checking::Checker* const checker = area_->checker()) inspector_ = checker->inspect(*this);
}

EngineState::~EngineState() {
  or_end_job("an engine's requests may still touch memory that is being freed", [&] {
    if (inspector_ && inspector_->retire()) area_->checker()->adopt(inspector_);
    for (const auto& channel : channels_) {
      if (channel) retire(channel);
    }
  });
}

void EngineState::retire(const std::shared_ptr<Channel>& channel) {
  const std::scoped_lock lock(*channel);
  if (channel->is_idle()) return;
  if (!fabric_.team.may_enter_mpi()) {
    if (channel->has_borrowed(all_memory)) {
      warn(concat("destroying an engine with unfinished requests needs MPI, but ", thread_rule,
                  ". The engine's requests go on until the next fence"));
    }
    return fabric_.roster.adopt(channel);
  }
  channel->retire();
  if (!channel->is_idle()) fabric_.roster.keep_retired(channel);
}

void EngineState::give_back_memory() {
  if (!area_->open || !fabric_.team.may_enter_mpi()) return;
  on_each([](Channel& way) { way.give_back(all_memory); });
}

Request EngineState::copy(Verb verb, const Region& to, const Region& from, const Signal* signal) {
  return copy(verb, to.place, from.place, plan_copy(verb, to, from), signal);
}

Request EngineState::copy(Verb verb, const Run& run, const Signal* signal) {
  // The commonest requests off the shared route take a short cut.
  const std::size_t bytes = run.count * run.element_size;
  if (verb == Verb::get || bytes == 0 || bytes > small_put_bytes || run.to.direct != nullptr ||
      run.to.owner == nullptr) {
    return copy(verb, run.to, run.from, plan_of(run), signal);
  }
  require_here(name_of(verb), "source", run.from);
  const Remote target = remote(name_of(verb), run.to);
  const Route route = target.buffer.window->route();
  const std::span data(to_pointer(run.from.address), bytes);
  if (signal == nullptr) {
    return on(route, [&](Channel& way) {
      lane_ = way.lane();
      return way.request(target.rank, way.put_small(target, run.to.address, data));
    });
  }

  const Place to_notify = counter(name_of(verb), *signal, target.rank);
  const Remote counters = part_with(to_notify);
  if (signal_route(to_notify, counters) != route) {
    return copy(verb, run.to, run.from, plan_of(run), signal);
  }
  fabric_.team.require_mpi(signalling);
  prepare_signal(route, target.rank);
  return on(route, [&](Channel& way) {
    return way.request(target.rank, way.put_small_and_notify(target, run.to.address, data, counters,
                                                             to_notify.address));
  });
}

Request EngineState::copy(Verb verb, const Place& to, const Place& from, const CopyPlan& plan,
                          const Signal* signal) {
  const char* const operation = name_of(verb);
  const bool is_get = verb == Verb::get;
  const Place& there = is_get ? from : to;
  const Place& here = is_get ? to : from;
  require_here(operation, is_get ? "destination" : "source", here);
  const auto target =
      there.owner != nullptr ? std::optional(remote(operation, there)) : std::nullopt;
  const int rank = target ? target->rank : area_->rank;
  const Place to_notify = signal != nullptr ? counter(operation, *signal, rank) : Place();

  Request made;
  if (!target) {
    require_host(operation, there);
    detail::copy(plan);
  } else if (plan.bytes() > 0) {
    const bool borrowed = verb == Verb::put_value;
    const Transfer transfer{plan, *target, here.owner, borrowed, signal != nullptr && !borrowed};
    const Route route = copy_route(there, *target);
    if (signal != nullptr && route != Route::shared) fabric_.team.require_mpi(signalling);
    made = on(route, [&](Channel& way) {
      return way.request(rank, is_get ? way.get(transfer) : way.put(transfer));
    });
  }
  if (signal != nullptr) notify(to_notify);
  return made;
}

Request EngineState::accumulate(const Region& to, const Region& from, Scalar scalar, Op op) {
  return accumulate(to.place, from.place, plan_accumulate(to, from), scalar, op);
}

Request EngineState::accumulate(const Run& run, Scalar scalar, Op op) {
  if (run.count != 1) return accumulate(run.to, run.from, plan_of(run), scalar, op);
  require_here("accumulate", "source", run.from);
  const Remote target = remote("accumulate", run.to);
  check_op(scalar, op);
  return on(Fabric::atomics_route(*target.buffer.window, run.to), [&](Channel& way) {
    return way.request(target.rank, way.accumulate_one(target, run.to.address,
                                                       to_pointer(run.from.address), scalar, op));
  });
}

Request EngineState::accumulate(const Place& to, const Place& from, const CopyPlan& plan,
                                Scalar scalar, Op op) {
  require_here("accumulate", "source", from);
  const Remote target = remote("accumulate", to);
  check_op(scalar, op);
  if (plan.bytes() == 0) return {};

  const auto issue = [&](const Transfer& transfer) {
    return on(Fabric::atomics_route(*target.buffer.window, to), [&](Channel& way) {
      return way.request(target.rank, way.accumulate(transfer, scalar, op));
    });
  };
  if (to.direct == nullptr || !may_overlap(plan)) return issue({plan, target, from.owner});
  const auto values = snapshot_source(plan);
  return issue({plan.with_packed(source, values.get()), target, nullptr, true});
}

std::uint64_t EngineState::update(const Place& target, std::size_t count, const Update& how) {
  const char* const operation = how.expected ? "compare_exchange" : "fetch_add";
  const Remote part = remote(operation, target);
  if (count != 1) {
    throw InvalidArgument(concat(operation, " takes one element, but was given ",
                                 view_text(target.owner, target.rank), " of ", count,
                                 buffer_note(target.owner), ". Use slice(index, 1)"));
  }
  const Route route = Fabric::atomics_route(*part.buffer.window, target);
  const std::uint64_t held =
      on(route, [&](Channel& way) { return way.update(part, target.address, how); });
  channel(route).report_refusal();
  pace_update(target.address, held);
  return held;
}

/// An atomic on this node never waits, but a loop of them may be waiting for a rank that needs this
/// one's MPI, or its core.
void EngineState::pace_update(std::uintptr_t element, std::uint64_t held) {
  const bool is_repeat = element == last_element_ && held == last_held_;
  last_element_ = element;
  last_held_ = held;
  if (is_repeat) push_before_waiting();
  if (!is_repeat) polling_ = {};
  if ((is_repeat && polling_.pause()) || ++updates_ % 1024 == 0) fabric_.team.drive();
}

/// The rank that is waited for may itself be looking for a request that is still in a batch. The
/// checked mode holds requests back on purpose.
void EngineState::push_before_waiting() {
  if (inspector_ == nullptr && !only_direct_) on_each([](Channel& way) { way.push(); });
}

void EngineState::notify(int rank, const Signal& signal) {
  notify(counter("notify", signal, rank));
}

void EngineState::notify(const Place& counter) {
  const Remote target = part_with(counter);
  const Route route = signal_route(counter, target);
  prepare_signal(route, counter.rank);
  on(route, [&](Channel& way) { way.notify(target, counter.address); });
}

/// A signal follows the requests of its own route by itself.
void EngineState::prepare_signal(Route route, int rank) {
  const Channel* const own = &channel(route);
  on_each([&](Channel& other) {
    if (&other != own) other.flush(rank);
  });
}

void EngineState::wait(const Signal& signal, std::uint64_t count) {
  const Place own = counter("wait", signal, area_->rank);
  std::uint64_t had = 0;
  Agreement::Vigil vigil({Wait::signal});
  const auto what = [&] { return describe_signals(count, had); };
  if (value_of(own.address) < count) push_before_waiting();
  fabric_.team.wait_until(
      fabric_.bearer_of_signals(), [&] { return (had = value_of(own.address)) >= count; }, what,
      [&] { fabric_.agreement.keep_vigil(vigil, had, what); });
  fabric_.synchronize();
}

bool EngineState::test(const Signal& signal, std::uint64_t count) {
  const Place own = counter("test", signal, area_->rank);
  if (value_of(own.address) < count) {
    push_before_waiting();
    fabric_.team.drive();
    if (value_of(own.address) < count) return false;
  }
  fabric_.synchronize();
  return true;
}

void EngineState::flush() {
  on_each([](Channel& way) { way.flush(); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const auto& way : channels_) {
    if (way) way->report_refusal();
  }
}

/// It reports only after the meeting, so that the other ranks are not left waiting.
void EngineState::fence() {
  complete_and_meet();
  fabric_.roster.report_refusals();
}

void EngineState::complete_and_meet() {
  if (fabric_.uses_mpi()) {
    fabric_.team.require_mpi("a fence off the shared route");
    if (!only_direct_) on_each([](Channel& way) { way.flush_for_fence(); });
    // Another thread may be about to wait for its requests, and cannot count on a fence at their
    // target.
    fabric_.roster.complete_all(fabric_.team.is_threaded()
                                    ? static_cast<void (Channel::*)()>(&Channel::flush)
                                    : &Channel::flush_for_fence);
    fabric_.settle();
  }
  fabric_.synchronize();
  fabric_.agreement.meet(Collective::fence);
  fabric_.synchronize();
}

void EngineState::progress() {
  on_each([](Channel& way) { way.push(); });
  fabric_.team.drive();
}

MPI_Status EngineState::wait(MPI_Request& request) {
  fabric_.team.require_mpi("a wait for an MPI request");
  MPI_Status status{};
  const auto is_done = [&] {
    const Recoverable recoverable;  // the request is the application's
    int done = 0;
    TRANSOM_MPI(MPI_Test, &request, &done, &status);
    return done != 0;
  };
  poll_until(fabric_.team.waiter(), is_done, "the application's MPI request");
  fabric_.synchronize();
  return status;
}

Channel& EngineState::channel(Route route) {
  auto& channel = channels_[static_cast<std::size_t>(route)];
  if (!channel) [[unlikely]] {
    channel = fabric_.open_channel(route);
    only_direct_ = only_direct_ && route == Route::shared;
  }
  return *channel;
}

void EngineState::require_here(const char* operation, const char* side, const Place& place) const {
  require_on_host(operation, side, place);
  // That area could be closed under the request.
  if (place.owner != nullptr && place.owner->domain != area_.get()) {
    throw InvalidArgument(
        concat(operation, " was given a ", side, buffer_note(place.owner),
               " of another area. Pass its span(), and keep it until the request is complete"));
  }
}

/// The part of a buffer that `place` is in. Throws unless that is one of this area's.
Remote EngineState::remote(const char* operation, const Place& place) const {
  require_host(operation, place);
  if (place.owner == nullptr) {
    throw InvalidArgument(concat(operation, " needs a target in one of the area's buffers, but ",
                                 "was given the application's own memory"));
  }
  if (place.owner->domain != area_.get()) {
    throw InvalidArgument(concat(operation, " was given a view", buffer_note(place.owner),
                                 " of another area. Use an engine of that area"));
  }
  const auto& buffer = static_cast<const Allocation&>(*place.owner);
  const bool needs_base = place.direct != nullptr && buffer.window->has_mpi_atomics();
  return {buffer, place.rank, needs_base ? buffer.direct_base(place.rank) : 0};
}

/// Where the counter of `rank` is. Throws unless the signal is one of this area's.
Place EngineState::counter(const char* operation, const Signal& signal, int rank) const {
  const SignalRef& ref = Access::inside(signal);
  if (!ref.counters) throw_empty("signal");
  if (ref.counters->domain->on_device) {
    throw InvalidArgument(concat(operation, " was given a device area's signal, but this is a ",
                                 "host engine. Use a StreamEngine, or WindowArea::signal"));
  }
  if (ref.counters->domain != area_.get()) {
    throw InvalidArgument(
        concat(operation, " was given a signal of another area. Use an engine of that area"));
  }
  area_->check_rank(operation, rank);
  return ref.place(rank);
}

}  // namespace transom::detail
