#include "cuda/stream_engine_state.hpp"

#include "core/text.hpp"
#include "cuda/trace.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::gpu {
namespace {

constexpr const char* building = "a stream engine";
constexpr const char* staging = "a staged request";

Queue& borrow_queue(Works& works, cudaStream_t stream) {
  return *works.site.guard([&] {
    require_stream_of(works.site.device, stream, building);
    return &works.queues.borrow(stream);
  });
}

}  // namespace

StreamEngineState::StreamEngineState(std::shared_ptr<AreaState> host,
                                     std::shared_ptr<DeviceState> area, cudaStream_t stream)
    : host_(std::move(host)),
      area_(std::move(area)),
      works_(area_->works(building)),
      stream_(stream),
      queue_(borrow_queue(works_, stream)) {
  ++host_->engines();
}

StreamEngineState::StreamEngineState(const StreamEngineState& model, Companion /*kind*/)
    : host_(model.host_),
      area_(model.area_),
      works_(model.works_),
      stream_(model.stream_),
      is_counted_(false),
      thread_(model.thread_),
      queue_(borrow_queue(works_, stream_)) {}

StreamEngineState::~StreamEngineState() {
  if (is_counted_) --host_->engines();
  if (!area_->open) return;
  try {
    if (!works_.site.health.has_failed()) {
      works_.site.guard([&] {
        queue_.await(queue_.timeline().latest());
        if (works_.site.team.may_enter_mpi()) send_off();
      });
    }
  } catch (const std::exception& error) {
    warn(error.what());
  }
  if (works_.site.health.has_failed() && !queue_.run_dry()) return;  // and so keeps its buffers
  for (const auto& [rank, lane] : lanes_) works_.courier.dismiss(*lane);
  works_.queues.give_back(queue_);
}

template <class Body>
auto StreamEngineState::call(const char* operation, Body&& body) {
  const Trace trace(operation);
  static_cast<void>(area_->works(operation));
  check_caller(operation);
  works_.site.health.check();
  try {
    return works_.site.guard([&] {
      require_no_capture(stream_, operation);
      return body(Locator(operation, *host_, *area_, works_));
    });
  } catch (const Error&) {
    if (works_.site.health.has_failed())
      queue_.abandon_request();  // after whatever it has enqueued
    throw;
  }
}

void StreamEngineState::check_caller(const char* operation) const {
  int current = 0;  // if CUDA has failed, the call finds that out in a way that tells the others
  if (cudaGetDevice(&current) == cudaSuccess && current != area_->device()) {
    throw InvalidState(concat(operation, " was called on the wrong device: ", current,
                              " is current, but the area is on device ", area_->device()));
  }
  if (stream_ == cudaStreamPerThread && std::this_thread::get_id() != thread_) {
    throw InvalidState(concat(operation, " is on the per-thread default stream of another thread. ",
                              "Build an engine in this one"));
  }
}

Request StreamEngineState::copy(const char* operation, Verb verb, const Region& to,
                                const Region& from, const Signal* signal) {
  return call(operation, [&](const Locator& locator) {
    return submit(locator, operation, verb, {to, from},
                  signal != nullptr ? &locator.tally(*signal) : nullptr);
  });
}

Residence StreamEngineState::locate(const char* operation, const Region& region) {
  return call(operation, [&](const Locator& locator) {
    locator.check(region);
    return region.size() == 0 ? Residence::device
                              : locator.residence(region.place, bounds_of(region));
  });
}

void StreamEngineState::enqueue(const char* operation, Pins&& pins,
                                const std::function<void(Queue&)>& copies) {
  call(operation, [&](const Locator& /*locator*/) {
    queue_.begin_request(std::move(pins));
    copies(queue_);
    queue_.end_request();
  });
}

Request StreamEngineState::submit(const Locator& locator, const char* operation, Verb verb,
                                  std::array<Region, 2> sides, const Tally* signal) {
  const End far = verb == Verb::get ? source : destination;
  const End near = opposite(far);
  require_local(operation, near == source ? "source" : "destination", sides[near].place);
  for (const Region& side : sides) locator.check(side);
  const int rank = sides[far].place.owner != nullptr ? sides[far].place.rank : host_->rank;
  const std::optional<FarBuffer> staged = locator.resolve(sides[far].place);
  if (staged || (signal != nullptr && signals_by_lane(rank))) works_.site.team.require_mpi(staging);

  const CopyPlan plan(operation, sides[destination], sides[source], staged ? far : destination);
  if (plan.bytes() == 0) {
    if (signal == nullptr) return {};
    this->signal(*signal, rank);
    return queue_.request(rank, queue_.mark());
  }
  Residences ends{};
  ends[near] = verb == Verb::put_value ? Residence::transient
                                       : locator.residence(sides[near].place, plan.bounds(near));
  if (!staged) ends[far] = locator.residence(sides[far].place, plan.bounds(far));

  // Device buffers need no keeping: the area waits for the device before it reuses one.
  Pins pins;
  for (const Region& side : sides) {
    if (!is_on_device(side.place)) pins.add(side.place.owner);
  }
  queue_.begin_request(std::move(pins));
  if (staged && far == destination) {
    OutboundLane& way = lane(rank);
    const Ticket ticket = way.put(queue_, {plan, ends[near], *staged},
                                  signal != nullptr ? std::optional(signal->key) : std::nullopt);
    queue_.end_request();
    return way.request(rank, ticket);
  }
  if (staged) {
    lane(rank).get(queue_, {plan, ends[near], *staged});
  } else {
    queue_.copy(plan, ends);
  }
  if (signal != nullptr) this->signal(*signal, rank);
  return queue_.request(rank, queue_.end_request());
}

void StreamEngineState::notify(int rank, const Signal& signal) {
  call("notify", [&](const Locator& locator) {
    const Tally& tally = locator.tally(signal);
    host_->check_rank("notify", rank);
    if (signals_by_lane(rank)) works_.site.team.require_mpi(staging);
    this->signal(tally, rank);
    queue_.mark();
  });
}

void StreamEngineState::signal(const Tally& tally, int rank) {
  if (signals_by_lane(rank)) return lane(rank).notify(queue_, tally.key);
  works_.site.wait_until(
      Awaited::memory, [&] { return works_.handover.try_signal(queue_, tally, rank); },
      [&] { return concat("rank ", rank, " to wait for earlier signals"); });
}

/// A signal must not overtake what is still in a lane.
bool StreamEngineState::signals_by_lane(int rank) {
  if (!works_.hands_over_to(rank)) return true;
  const auto lane = lanes_.find(rank);
  return lane != lanes_.end() && !lane->second->is_quiet();
}

void StreamEngineState::wait(const Signal& signal, std::uint64_t count) {
  call("wait", [&](const Locator& locator) {
    await(locator.tally(signal), count);
    send_off();
  });
}

void StreamEngineState::await(Tally& tally, std::uint64_t count) {
  Handover::Wait wait{count};
  Agreement::Vigil vigil;
  const auto what = [&] { return describe_signals(count, wait.had); };
  const bool needs_mpi = !works_.hands_over_to_all() || !lanes_.empty();
  works_.site.wait_until(
      needs_mpi ? Awaited::mpi : Awaited::memory,
      [&] { return works_.handover.try_wait(queue_, tally, wait); }, what,
      [&] { works_.fabric.agreement.keep_vigil(vigil, wait.had, what); });
}

bool StreamEngineState::test(const Signal& signal, std::uint64_t count) {
  return call("test", [&](const Locator& locator) {
    Tally& tally = locator.tally(signal);
    works_.site.team.drive();
    works_.site.health.check();
    Handover::Wait wait{count};
    return works_.handover.try_wait(queue_, tally, wait) && have_puts_left();
  });
}

/// By events, staging needs the host to wait for the stream anyway, and then its meeting with the
/// others is enough. Otherwise the streams meet too, by signals in log(ranks) steps.
void StreamEngineState::fence() {
  const Trace trace("fence");
  Site& site = area_->works("fence").site;
  check_caller("fence");
  if (!works_.hands_over_to_all() || !lanes_.empty()) site.team.require_mpi("a stream fence");
  const bool by_host = works_.ordering == Ordering::events && !works_.hands_over_to_all();

  site.attempt([&] {
    require_no_capture(stream_, "fence");
    if (by_host) queue_.await(queue_.mark());
    if (works_.ordering == Ordering::events) land();
    for (const auto& [rank, lane] : lanes_) lane->flush_in_stream(queue_);
    works_.courier.settle(Courier::Scope::of_gone_engines);
  });
  const Favour favour(*site.service);
  meet_in_health(works_, Collective::stream_fence);
  if (by_host) return;

  site.guard([&] {
    const std::uint64_t count = ++works_.fences;
    int distance = 1;
    for (Tally& step : works_.fence_signals->tallies) {
      signal(step, static_cast<int>((std::int64_t{host_->rank} + distance) % host_->size));
      await(step, count);
      distance *= 2;
    }
    queue_.mark();
  });
}

void StreamEngineState::flush() {
  call("flush", [&](const Locator& /*locator*/) {
    queue_.await(queue_.timeline().latest());
    land();
  });
}

void StreamEngineState::progress() {
  call("progress", [&](const Locator& /*locator*/) {
    works_.site.team.drive();
    send_off();
  });
}

void StreamEngineState::synchronize() {
  call("synchronize", [&](const Locator& /*locator*/) {
    works_.site.team.drive();
    works_.site.wait_until(
        lanes_.empty() && works_.hands_over_to_all() ? Awaited::memory : Awaited::mpi,
        [&] { return is_idle(stream_); }, own_stream);
    queue_.await(queue_.timeline().latest());  // which lets go of the buffers
    send_off();
  });
}

/// With gates, that is the proxy's job.
bool StreamEngineState::have_puts_left() const {
  return works_.ordering == Ordering::gates ||
         std::ranges::all_of(lanes_, [](const auto& entry) { return entry.second->has_left(); });
}

void StreamEngineState::send_off() {
  if (have_puts_left()) return;
  works_.site.team.require_mpi(staging);
  works_.site.wait_until(
      Awaited::mpi, [this] { return have_puts_left(); }, staged_requests);
}

void StreamEngineState::land() {
  works_.site.wait_until(
      Awaited::mpi,
      [&] {
        // All are asked before any is waited for.
        return std::ranges::count_if(lanes_, [](const auto& entry) {
                 return !entry.second->has_landed(entry.second->latest());
               }) == 0;
      },
      staged_requests);
}

OutboundLane& StreamEngineState::lane(int rank) {
  auto known = lanes_.find(rank);
  if (known == lanes_.end()) known = lanes_.emplace(rank, &works_.courier.hire(rank)).first;
  return *known->second;
}

}  // namespace transom::detail::gpu
