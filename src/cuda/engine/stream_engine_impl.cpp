#include "cuda/engine/stream_engine_impl.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/trace.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr const char* building = "a stream engine";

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
      queue_(borrow_queue(works_, stream)),
      channel_(works_.channel_for(queue_)) {}

StreamEngineState::StreamEngineState(const StreamEngineState& model, Companion /*kind*/)
    : host_(model.host_),
      area_(model.area_),
      works_(model.works_),
      stream_(model.stream_),
      thread_(model.thread_),
      queue_(borrow_queue(works_, stream_)),
      channel_(works_.channel_for(queue_)) {}

StreamEngineState::~StreamEngineState() {
  if (!area_->open) return;
  try {
    if (!works_.site.health.has_failed()) {
      works_.site.guard([&] {
        channel_.push_aside();
        queue_.await(queue_.timeline().latest());
        if (works_.site.team.may_enter_mpi()) channel_.send_off();
      });
    }
  } catch (const std::exception& error) {
    warn(error.what());
    works_.site.health.fail_here(error.what());  // its stream may still touch its buffers
  }
  if (works_.site.health.has_failed() && !queue_.run_dry()) return;  // and so keeps its buffers
  channel_.dismiss();
  works_.queues.give_back(queue_);
}

template <class Body>
auto StreamEngineState::call(const char* operation, Body&& body) {
  const Trace trace(operation);
  admit_caller(operation);
  works_.site.health.check();
  try {
    return works_.site.guard([&] {
      require_no_capture(stream_, operation);
      queue_.rejoin();
      return body(Locator(operation, *host_, *area_, works_));
    });
  } catch (const Error&) {
    if (works_.site.health.has_failed())
      queue_.abandon_request();  // after whatever it has enqueued
    throw;
  }
}

void StreamEngineState::admit_caller(const char* operation) {
  static_cast<void>(area_->works(operation));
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
  if (staged || (signal != nullptr && channel_.signals_by_lane(rank)))
    works_.site.team.require_mpi(staging);

  const CopyPlan plan(operation, sides[destination], sides[source], staged ? far : destination);
  if (plan.bytes() == 0) {
    if (signal == nullptr) return {};
    channel_.signal(*signal, rank);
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
  return channel_.copy({plan, far, rank, sides[far].place.owner, staged, ends, signal},
                       std::move(pins));
}

void StreamEngineState::notify(int rank, const Signal& signal) {
  call("notify", [&](const Locator& locator) {
    const Tally& tally = locator.tally(signal);
    host_->check_rank("notify", rank);
    if (channel_.signals_by_lane(rank)) works_.site.team.require_mpi(staging);
    channel_.signal(tally, rank);
    queue_.mark();
  });
}

void StreamEngineState::wait(const Signal& signal, std::uint64_t count) {
  call("wait", [&](const Locator& locator) {
    channel_.await(locator.tally(signal), count);
    channel_.send_off();
  });
}

bool StreamEngineState::test(const Signal& signal, std::uint64_t count) {
  return call("test", [&](const Locator& locator) {
    Tally& tally = locator.tally(signal);
    works_.site.team.drive();
    works_.site.health.check();
    Handover::Wait wait{count};
    return works_.handover.try_wait(queue_, tally, wait) && channel_.have_puts_left();
  });
}

void StreamEngineState::fence() {
  const Trace trace("fence");
  admit_caller("fence");
  channel_.fence();
}

void StreamEngineState::flush() {
  call("flush", [&](const Locator& /*locator*/) {
    channel_.push();
    queue_.await(queue_.timeline().latest());
    channel_.land();
  });
}

void StreamEngineState::progress() {
  call("progress", [&](const Locator& /*locator*/) {
    channel_.push();
    works_.site.team.drive();
    channel_.send_off();
  });
}

void StreamEngineState::synchronize() {
  call("synchronize", [&](const Locator& /*locator*/) {
    channel_.push();
    works_.site.team.drive();
    works_.site.wait_until(
        channel_.awaited(), [&] { return is_idle(stream_); }, own_stream);
    queue_.await(queue_.timeline().latest());  // which lets go of the buffers
    channel_.send_off();
  });
}

}  // namespace transom::detail::gpu
