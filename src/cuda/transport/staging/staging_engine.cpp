#include "cuda/transport/staging/staging_engine.hpp"

#include "mpi/comm/collectives.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

/// MPI promises tags up to 32,767.
constexpr std::uint32_t most_endpoints_to_a_rank = 16000;

/// MPI may not complete a send, though it has arrived, while its receiver blocks elsewhere.
constexpr auto time_for_a_message = std::chrono::seconds(1);

}  // namespace

OriginEndpoint& StagingEngine::acquire(int rank, StreamUser user) {
  const std::scoped_lock lock(pool.mutex);
  std::uint32_t id = 0;
  for (auto next = outbound_.lower_bound({rank, 0});
       next != outbound_.end() && next->first.first == rank; ++next, ++id) {
    if (next->second->try_acquire(user)) return *next->second;
  }
  if (id == most_endpoints_to_a_rank) {
    throw InvalidState(
        concat(id, " stream engines already stage to rank ", rank, ". Destroy some"));
  }
  const auto& endpoint = outbound_[{rank, id}] = std::make_shared<OriginEndpoint>(pool, rank, id);
  CompletionSource::publish(endpoint);
  static_cast<void>(endpoint->try_acquire(user));
  return *endpoint;
}

void StagingEngine::release(OriginEndpoint& endpoint) {
  const std::scoped_lock lock(pool.mutex);
  endpoint.release();
}

bool StagingEngine::are_plans_posted(EngineId engine) {
  const std::scoped_lock lock(pool.mutex);
  return std::ranges::none_of(
      outbound_, [&](const auto& one) { return one.second->holds_back_plan_of(engine); });
}

void StagingEngine::quiet(Scope scope) {
  std::vector<std::pair<OriginEndpoint*, SequenceNumber>> pending;
  {
    const std::scoped_lock lock(pool.mutex);
    for (const auto& [key, endpoint] : outbound_)
      pending.emplace_back(endpoint.get(), endpoint->latest_of(scope));
  }
  pool.env.wait_until(
      PollMode::mpi,
      [&] {
        std::erase_if(pending, [](const auto& one) { return one.first->is_delivered(one.second); });
        return pending.empty();
      },
      staged_requests);
}

bool StagingEngine::is_quiet() {
  std::vector<OriginEndpoint*> endpoints;
  {
    const std::scoped_lock lock(pool.mutex);
    for (const auto& [key, endpoint] : outbound_) endpoints.push_back(endpoint.get());
  }
  if (!endpoints.empty() && !pool.env.team.may_enter_mpi()) return false;
  return std::ranges::all_of(endpoints, &OriginEndpoint::is_all_delivered);
}

bool StagingEngine::has_reported_failure() {
  const std::unique_lock lock(pool.mutex, std::try_to_lock);
  return lock && pool.env.team.may_enter_mpi() && !pool.env.errors.has_unreported() &&
         reported_by_ && (std::chrono::steady_clock::now() >= *reported_by_ || pool.control.reap());
}

/// This throws nothing but MpiError, because it also runs inside other areas' calls.
ProgressResult StagingEngine::progress(unsigned /*polls*/) {
  DeviceEnv& env = pool.env;
  if (!env.team.may_enter_mpi()) return ProgressResult::not_polled;
  const std::unique_lock lock(pool.mutex, std::try_to_lock);
  if (!lock) return ProgressResult::nothing;

  bool has_moved = false;
  for (ControlMessage message{}; const std::optional<int> rank = pool.control.receive(message);
       has_moved = true) {
    handle(*rank, message);
  }
  try {
    has_moved = advance_endpoints() || has_moved;
  } catch (const MpiError&) {
    throw;
  } catch (const std::exception& error) {
    env.errors.fail_here(error.what());
  }
  report_failure();
  return has_moved ? ProgressResult::something : ProgressResult::nothing;
}

/// A CUDA-aware MPI calls CUDA on whichever thread polls it, and needs the device to be current.
void StagingEngine::prepare_thread() {
  if (pool.memory_type != MemoryType::device || pool.env.errors.has_failed()) return;
  try {
    TRANSOM_CUDA(cudaSetDevice, pool.env.device);
  } catch (const CudaError& error) {
    pool.env.errors.fail_here(error.what());
  }
}

void StagingEngine::handle(int rank, const ControlMessage& message) {
  if (message.kind == ControlMessage::failure) {
    reported_by_ = std::chrono::steady_clock::now();  // its sender informs all ranks
    return pool.env.errors.fail_on(rank, message.cause.data());
  }
  if (message.kind == ControlMessage::lost) {
    pool.env.errors.start_deadline();
    if (!std::exchange(is_maybe_hung_, true)) mark_maybe_hung();
    return;
  }
  // Chunks and queries travel with the flow that they are about, and replies travel against it.
  const bool is_reply =
      message.kind == ControlMessage::credit || message.kind == ControlMessage::receipt;
  const Key key(rank, message.endpoint);
  if (is_reply == (message.flow == Flow::forward)) return outbound_.at(key)->handle(message);
  inbound_.try_emplace(key, pool, resources_, rank, message.endpoint).first->second.handle(message);
}

bool StagingEngine::advance_endpoints() {
  const bool has_failed = pool.env.errors.has_failed();
  // Other ranks may be waiting for this one's streams, while it waits for something else.
  if (++polls_ % 1024 == 0) poll_streams();
  if (are_endpoints_idle()) return false;

  std::optional<DeviceScope> scope;
  if (!has_failed) scope.emplace(pool.env.device);
  bool has_moved = false;
  for (auto& [key, endpoint] : outbound_)
    has_moved = (!endpoint->is_idle() && endpoint->advance()) || has_moved;
  for (auto& [key, endpoint] : inbound_)
    has_moved = (!endpoint.is_idle() && endpoint.advance()) || has_moved;
  return has_moved;
}

bool StagingEngine::are_endpoints_idle() const {
  return std::ranges::all_of(outbound_, [](const auto& one) { return one.second->is_idle(); }) &&
         std::ranges::all_of(inbound_, [](const auto& one) { return one.second.is_idle(); });
}

void StagingEngine::poll_streams() {
  ErrorState& errors = pool.env.errors;
  try {
    const DeviceScope scope(pool.env.device);
    if (resources_.streams.are_idle() && errors.has_failed() &&
        std::exchange(is_maybe_hung_, false)) {
      unmark_maybe_hung();
    }
  } catch (const CudaError& error) {
    errors.fail_here(error.what());
    errors.lose_context();
  }
}

void StagingEngine::report_failure() {
  ErrorState& errors = pool.env.errors;
  const Team& team = pool.env.team;
  const auto cause = errors.take_unreported();
  if (cause) poll_streams();
  if (errors.has_lost_context() && !std::exchange(has_reported_loss_, true)) {
    for (const int rank : team.node_ranks()) {
      if (rank != team.rank()) pool.control.send(rank, {ControlMessage::lost});
    }
  }
  if (!cause || pool.control.is_sealed()) return;
  if (!reported_by_) reported_by_ = std::chrono::steady_clock::now() + time_for_a_message;
  ControlMessage message{ControlMessage::failure};
  cause->copy(message.cause.data(), message.cause.size() - 1);
  for (int rank = 0; rank < team.size(); ++rank) {
    if (rank != team.rank()) pool.control.send(rank, message);
  }
}

void StagingEngine::retire_proxy() {
  if (!pool.proxy) return;
  {
    const std::scoped_lock lock(pool.mutex);
    pool.may_close_gates = false;
  }
  const auto loads = pool.proxy->workload();
  const auto is_finished = [](const auto& load) { return load.first->finished() >= load.second; };
  const auto are_finished = [&] { return std::ranges::all_of(loads, is_finished); };
  pool.env.attempt([&] { pool.env.wait_until(PollMode::mpi, are_finished, staged_requests); });
  stop_proxy();
}

void StagingEngine::stop_proxy() noexcept {
  if (pool.proxy) pool.proxy->stop();
}

void StagingEngine::finish() {
  const Team& team = pool.env.team;
  const auto locked = [this](auto step) {
    const std::scoped_lock lock(pool.mutex);
    return step();
  };
  locked([this] {
    report_failure();
    pool.control.seal();
  });
  for (std::array<std::uint64_t, 1> in_flight{1}; in_flight[0] != 0;) {
    progress(1);
    in_flight[0] = locked([this] { return pool.control.balance(); });
    allreduce(team, team.comm(), in_flight, MPI_SUM);
  }
  const ScopedProgressPriority priority(*this);
  team.wait_to_the_end("the last staged messages to leave", [&] {
    return locked([this] { return pool.control.reap() && are_endpoints_idle(); });
  });
  locked([this] { poll_streams(); });
  stop_proxy();
}

}  // namespace transom::detail::gpu
