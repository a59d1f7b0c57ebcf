#include "sim/machine.hpp"

#include "mpi/runtime/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace transom::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_pending = 1021;  // as many launches as an H100 takes

thread_local bool is_running_work = false;

}  // namespace

thread_local int Machine::device = 0;
thread_local cudaError_t Machine::last_error = cudaSuccess;
thread_local cudaStreamCaptureMode Machine::capture_mode = cudaStreamCaptureModeGlobal;

Machine& Machine::instance() {
  static auto* const machine = new Machine;
  return *machine;
}

Machine::Machine() : control_file_(make_file(sizeof(Control))) {
  control = reinterpret_cast<Control*>(map_file(control_file_, sizeof(Control)));
  control->process = getpid();
  std::thread([this] {
    detail::become_library_thread("device");  // as CUDA's own threads are not the application's
    work();
  }).detach();
}

cudaError_t Machine::call(const char* name, const std::function<void(Machine&)>& body,
                          Needs needs) {
  const std::scoped_lock lock(mutex);
  try {
    if (is_running_work) forbid(std::string("a callback called ") + name, cudaErrorNotPermitted);
    ++calls[name];
    inject(name);
    if (needs == Needs::nothing) return body(*this), cudaSuccess;
    ++context_uses.at(static_cast<std::size_t>(device));
    if (sticky_ != cudaSuccess) throw Failure{sticky_};
    body(*this);
    if (settings.schedule == Schedule::random && !busy_.empty() && random() % 4 == 0) {
      const CUstream_st& lucky = *busy_[random() % busy_.size()];
      const Point next{control, lucky.index,
                       lucky.submitted - lucky.operations.size() + 1 + random() % 3};
      Point{control, lucky.index, std::min(next.count, lucky.submitted)}.demand();
    }
    step();
    return cudaSuccess;
  } catch (const Failure& failure) {
    if (failure.code != cudaErrorNotReady) last_error = failure.code;
    return failure.code;
  }
}

void Machine::inject(const char* name) {
  const auto planned = injected.find(std::string_view(name));
  if (planned == injected.end() || planned->second.second-- > 0) return;
  throw Failure{injected.extract(planned).mapped().first};
}

void Machine::report(const std::string& what) const {
  if (watch != nullptr) {
    *watch += what + "\n";
    return;
  }
  std::fprintf(stderr, "simulator, process %d: %s\n", getpid(), what.c_str());
  std::abort();
}

void Machine::forbid(const std::string& what, cudaError_t code) const {
  report(what);
  throw Failure{code};
}

CUstream_st& Machine::stream(cudaStream_t handle) {
  thread_local std::array<CUstream_st*, devices> per_thread{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const bool is_per_thread = handle == cudaStreamPerThread, is_legacy = handle == cudaStreamLegacy;
  if (handle == nullptr || is_legacy || is_per_thread) {
    CUstream_st*& known =
        (is_per_thread ? per_thread : legacy_).at(static_cast<std::size_t>(device));
    if (known == nullptr) (known = &new_stream(true))->is_default = true;
    return *known;
  }
  if (handle->is_destroyed) forbid("a stream was used after it was destroyed");
  return *handle;
}

CUstream_st& Machine::new_stream(bool is_blocking) {
  auto spare = std::ranges::find_if(
      streams, [](const CUstream_st& one) { return one.is_destroyed && one.operations.empty(); });
  if (spare == streams.end()) spare = streams.insert(spare, {.index = streams.size()});
  spare->device = device;
  spare->is_blocking = is_blocking;
  spare->is_destroyed = false;
  return *spare;
}

void Machine::require_safety(const char* call) {
  if (capture_mode == cudaStreamCaptureModeRelaxed) return;
  for (const CUstream_st& one : streams) {
    if (one.capture != nullptr && one.capture->mode != cudaStreamCaptureModeRelaxed)
      spoil(*one.capture, call);
  }
}

void Machine::spoil(CUgraph_st& capture, const std::string& what, cudaError_t code) const {
  capture.is_invalidated = true;
  forbid(what + " spoilt a capture", code);
}

Point Machine::enqueue(CUstream_st& stream, Operation operation) {
  if (stream.capture != nullptr) {
    if (stream.capture->is_invalidated) throw Failure{cudaErrorStreamCaptureInvalidated};
    std::vector<CUgraph_st::Node>& nodes = stream.capture->nodes;
    nodes.push_back({std::move(operation), std::exchange(stream.frontier, {nodes.size()}),
                     &stream == stream.capture->origin});
    return {};
  }
  spin_until([this] {
    if (pending_ < most_pending) return true;
    for (const CUstream_st* one : busy_) {
      Point{control, one->index, one->submitted - one->operations.size() + 1}.demand();
    }
    return false;
  });

  // The legacy stream and the blocking ones wait for each other.
  const CUstream_st* const legacy = legacy_.at(static_cast<std::size_t>(stream.device));
  for (const CUstream_st* other : busy_) {
    if (other != &stream && other->device == stream.device && other->is_blocking &&
        stream.is_blocking && (other == legacy || &stream == legacy)) {
      operation.after.push_back(end_of(*other));
    }
  }
  operation.order = ++order_;
  if (stream.operations.empty()) busy_.push_back(&stream);
  stream.operations.push_back(std::move(operation));
  ++stream.submitted;
  if (pending_++ == 0) has_work_.notify_one();
  return end_of(stream);
}

void Machine::demand_soon(const Point& point) { soon_.emplace_back(Clock::now() + 200us, point); }

bool Machine::query(const Point& point) {
  require_safety("a query");
  if (point.is_reached()) return true;
  point.demand();
  step();
  return false;
}

void Machine::wait(const Point& point) {
  ++host_waits;
  point.demand();
  spin_until([&] { return point.is_reached(); });
}

void Machine::wait_for_device() {
  std::vector<Point> ends(1);
  for (const CUstream_st* one : busy_) ends.push_back(end_of(*one));
  for (const Point& end : ends) wait(end);
}

void Machine::spin_until(const std::function<bool()>& is_done) {
  for (const auto start = Clock::now(); !is_done();) {
    step();
    if (sticky_ != cudaSuccess) throw Failure{sticky_};
    if (Clock::now() - start > settings.patience) {
      forbid("deadlock:\n" + who_waits(), cudaErrorLaunchTimeout);
    }
    mutex.unlock();
    std::this_thread::yield();
    mutex.lock();
  }
}

void Machine::work() {
  for (;; std::this_thread::sleep_for(20us)) {
    std::unique_lock lock(mutex);
    has_work_.wait(lock, [this] { return pending_ > 0 && sticky_ == cudaSuccess; });
    step();
  }
}

void Machine::step() {
  for (; !soon_.empty() && soon_.front().first < Clock::now(); soon_.pop_front()) {
    soon_.front().second.demand();
  }
  if (control->is_hurried.exchange(false)) {
    for (const CUstream_st* one : busy_)
      Point{control, one->index, one->submitted - one->operations.size() + 1}.demand();
  }
  const auto is_wanted = [this](const CUstream_st* one) { return this->is_wanted(*one); };
  for (bool has_news = true; std::exchange(has_news, false);) {
    if (settings.one_queue) {
      while (std::ranges::any_of(busy_, is_wanted) && try_run(*oldest(), has_news)) {
      }
      continue;
    }
    std::vector<CUstream_st*> turns = busy_;
    std::ranges::shuffle(turns, random);
    for (CUstream_st* one : turns) {
      if (is_wanted(one) && try_run(*one, has_news)) has_news = true;
    }
  }
}

/// A spin does not say what it waits for, so all streams that could end it must take a step.
void Machine::hurry() {
  control->is_hurried = true;
  for (const auto& [process, peer] : peers_) peer->is_hurried = true;
}

bool Machine::is_wanted(const CUstream_st& stream) const {
  const Control::Stream& state = control->streams.at(stream.index);
  return !stream.operations.empty() &&
         (settings.schedule == Schedule::eager || state.wanted > state.done);
}

bool Machine::try_run(CUstream_st& stream, bool& has_news) {
  if (sticky_ != cudaSuccess) return false;
  Operation& operation = stream.operations.front();
  for (const Point& point : operation.after) has_news = point.demand() || has_news;
  if (!std::ranges::all_of(operation.after, &Point::is_reached)) return false;
  if (operation.is_open && !operation.is_open()) return false;

  is_running_work = true;
  bool has_ended = true;
  try {
    Bus bus(regions);
    if (operation.run) operation.run(bus);
    if (operation.resume) has_ended = operation.resume(bus);
  } catch (const Fault& fault) {
    report(std::string(operation.name) + " faulted: " + fault.what);
    lose_context(fault.is_trap ? cudaErrorLaunchFailure : cudaErrorIllegalAddress);
    forgives_leaks = true;
  }
  is_running_work = false;
  if (!has_ended) hurry();
  if (sticky_ != cudaSuccess || !has_ended) return false;

  stream.operations.pop_front();
  if (stream.operations.empty()) std::erase(busy_, &stream);
  --pending_;
  ++control->streams.at(stream.index).done;
  return true;
}

CUstream_st* Machine::oldest() {
  return std::ranges::min(busy_, {},
                          [](CUstream_st* one) { return one->operations.front().order; });
}

std::string Machine::who_waits() const {
  std::string text;
  for (const CUstream_st* one : busy_) {
    const Operation& operation = one->operations.front();
    text += "  stream " + std::to_string(one->index) + " is at " + operation.name;
    if (operation.is_open && !operation.is_open()) text += ", which is shut";
    if (operation.resume && std::ranges::all_of(operation.after, &Point::is_reached))
      text += ", which spins or has not begun";
    for (const Point& point : operation.after) {
      if (point.is_reached()) continue;
      text += ", waiting for stream " + std::to_string(point.stream) + " of process " +
              std::to_string(point.owner->process);
    }
    text += "\n";
  }
  return text;
}

Control::Export& Machine::new_export() {
  if (free_exports_.empty()) return control->exports.at(exports_++);
  Control::Export& shared = control->exports.at(free_exports_.back());
  free_exports_.pop_back();
  shared.point = 0;
  shared.importers = 0;
  return shared;
}

void Machine::retire(Control::Export& shared) {
  ++shared.generation;
  free_exports_.push_back(ipc_handle_for(shared).index);
}

IpcHandle Machine::ipc_handle_for(const Control::Export& shared) const {
  const auto index = static_cast<std::uint32_t>(&shared - control->exports.data());
  static const std::size_t host = host_id();
  return {host, control->process, control_file_, index, shared.generation, -1, device, 0};
}

Control& Machine::open(const IpcHandle& ipc) {
  if (ipc.host != host_id()) forbid("a handle of another host was opened");
  if (ipc.process == control->process) forbid("a process opened its own handle");
  Control*& peer = peers_[ipc.process];
  if (peer == nullptr) {
    peer =
        reinterpret_cast<Control*>(map_peer_file(ipc.process, ipc.control_file, sizeof(Control)));
  }
  if (peer->exports.at(ipc.index).generation != ipc.generation) {
    forbid("a stale handle was opened");
  }
  return *peer;
}

}  // namespace transom::sim
