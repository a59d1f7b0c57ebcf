#include "mpi/engine_state.hpp"

#include "core/copy.hpp"
#include "core/text.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <chrono>

namespace transom::detail {
namespace {

Request make_request(const std::shared_ptr<Channel>& channel, int rank, Ticket ticket) {
  return ticket == 0 ? Request() : Access::make<Request>(channel, rank, ticket);
}

CopyPlan plan_of(const Run& run) {
  return {run.to.address, run.from.address, run.count * run.element_size, run.element_size};
}

void require_local(const char* operation, const char* side, const Place& place) {
  if (place.local) return;
  throw InvalidArgument(concat(operation, " needs its ", side, " on this rank, but was given ",
                               view_text(place.owner, place.rank), buffer_note(place.owner),
                               ". The destination comes first, as in memcpy"));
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

EngineState::EngineState(std::shared_ptr<AreaState> area)
    : area_(std::move(area)),
      fabric_(area_->fabric("an engine")),
      near_(fabric_.near->open_channel()),
      far_(fabric_.far->open_channel()) {
  ++area_->engines();
}

EngineState::~EngineState() {
  try {
    far_->retire();
  } catch (const std::exception& error) {
    warn(concat("an engine could not complete its requests: ", error.what()));
  }
  --area_->engines();
}

Request EngineState::copy(Verb verb, const Region& to, const Region& from, const Signal* signal) {
  const bool reads_far = verb == Verb::get && !from.place.local && from.place.direct == nullptr;
  return copy(verb, to.place, from.place,
              CopyPlan(name_of(verb), to, from, reads_far ? source : destination), signal);
}

Request EngineState::copy(Verb verb, const Run& run, const Signal* signal) {
  return copy(verb, run.to, run.from, plan_of(run), signal);
}

Request EngineState::copy(Verb verb, const Place& to, const Place& from, const CopyPlan& plan,
                          const Signal* signal) {
  const char* const operation = name_of(verb);
  const bool is_get = verb == Verb::get;
  const Place& there = is_get ? from : to;
  const Place& here = is_get ? to : from;
  require_local(operation, is_get ? "destination" : "source", here);
  const auto target =
      there.owner != nullptr ? std::optional(remote(operation, there)) : std::nullopt;
  const int rank = target ? target->rank : area_->rank;
  const Place to_notify = signal != nullptr ? counter(operation, *signal, rank) : Place();

  Request made;
  if (!target) {
    detail::copy(plan);
  } else if (plan.bytes() > 0) {
    const Transfer transfer{plan, *target, here.owner, verb == Verb::put_value};
    const auto& channel = there.direct != nullptr ? near_ : far_;
    made = make_request(channel, rank, is_get ? channel->get(transfer) : channel->put(transfer));
  }
  if (signal != nullptr) notify(to_notify);
  return made;
}

Request EngineState::accumulate(const Region& to, const Region& from, Scalar scalar, Op op) {
  if (to.indices) throw InvalidArgument("accumulate cannot scatter: only its source may select");
  return accumulate(to.place, from.place, CopyPlan("accumulate", to, from), scalar, op);
}

Request EngineState::accumulate(const Run& run, Scalar scalar, Op op) {
  return accumulate(run.to, run.from, plan_of(run), scalar, op);
}

Request EngineState::accumulate(const Place& to, const Place& from, const CopyPlan& plan,
                                Scalar scalar, Op op) {
  require_local("accumulate", "source", from);
  const Remote target = remote("accumulate", to);
  check_op(scalar, op);
  if (plan.bytes() == 0) return {};

  const auto issue = [&](const Transfer& transfer) {
    return make_request(far_, target.rank, far_->accumulate(transfer, scalar, op));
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
  return far_->update(part, target.address, how);
}

void EngineState::notify(int rank, const Signal& signal) {
  notify(counter("notify", signal, rank));
}

void EngineState::notify(const Place& counter) {
  const Remote target{static_cast<const Allocation&>(*counter.owner), counter.rank, 0};
  if (counter.direct == nullptr) return far_->notify(target, counter.address);
  far_->flush(counter.rank);  // accumulates take the far route even to a near rank
  near_->notify(target, counter.address);
}

void EngineState::wait(const Signal& signal, std::uint64_t count) {
  using Clock = std::chrono::steady_clock;
  // Another thread of this rank could still send the signal, so it gets time to build an engine.
  constexpr auto grace = std::chrono::milliseconds(500);

  const Place own = counter("wait", signal, area_->rank);
  unsigned turns = 0;
  std::optional<Clock::time_point> deserted_since;
  fabric_.team.wait_until(fabric_.far_route == Route::shared ? Awaited::memory : Awaited::mpi, [&] {
    if (value_of(own.address) >= count) return true;
    if (++turns % 1024 != 0) return false;
    deserted_since =
        is_deserted() ? std::optional(deserted_since.value_or(Clock::now())) : std::nullopt;
    if (!deserted_since || Clock::now() - *deserted_since < grace) return false;
    throw PeerError(concat("a wait for ", count, " signals has had ", value_of(own.address),
                           ", and every other rank has entered MPI_Finalize"));
  });
  fabric_.far->synchronize();
}

bool EngineState::test(const Signal& signal, std::uint64_t count) {
  const Place own = counter("test", signal, area_->rank);
  if (value_of(own.address) < count) {
    progress();
    if (value_of(own.address) < count) return false;
  }
  fabric_.far->synchronize();
  return true;
}

void EngineState::flush() {
  far_->flush();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void EngineState::fence() {
  if (fabric_.far_route != Route::shared) fabric_.team.require_mpi("a fence off the shared route");
  far_->flush();
  fabric_.far->settle();
  fabric_.far->synchronize();
  fabric_.agreement.meet(Collective::fence);
  fabric_.far->synchronize();
}

void EngineState::progress() { fabric_.team.drive(); }

MPI_Status EngineState::wait(MPI_Request& request) {
  fabric_.team.require_mpi("a wait for an MPI request");
  return Team::wait(request);
}

/// The part of a buffer that `place` is in. Throws unless that is one of this area's.
Remote EngineState::remote(const char* operation, const Place& place) const {
  if (place.owner == nullptr) {
    throw InvalidArgument(concat(operation, " needs a target in one of the area's buffers, but ",
                                 "was given the application's own memory"));
  }
  if (place.owner->domain != area_.get()) {
    throw InvalidArgument(concat(operation, " was given a view", buffer_note(place.owner),
                                 " of another area. Use an engine of that area"));
  }
  const auto& buffer = static_cast<const Allocation&>(*place.owner);
  const bool needs_base = place.direct != nullptr && fabric_.far_route != Route::shared;
  return {buffer, place.rank, needs_base ? buffer.direct_base(place.rank) : 0};
}

/// Where the counter of `rank` is. Throws unless the signal is one of this area's.
Place EngineState::counter(const char* operation, const Signal& signal, int rank) const {
  const SignalRef& ref = Access::inside(signal);
  if (!ref.counters) throw_empty("signal");
  if (ref.counters->domain != area_.get()) {
    throw InvalidArgument(
        concat(operation, " was given a signal of another area. Use an engine of that area"));
  }
  area_->check_rank(operation, rank);
  return ref.place(rank);
}

bool EngineState::is_deserted() const noexcept {
  return area_->engines() == 1 && fabric_.agreement.is_deserted();
}

}  // namespace transom::detail
