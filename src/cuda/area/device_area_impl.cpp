#include "cuda/area/device_area_impl.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/area/options.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/area/detail/signal_words.hpp>
#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t most_keys = std::size_t{1} << SignalKey::bits;

}  // namespace

std::shared_ptr<DeviceAreaImpl> DeviceAreaImpl::build(const std::shared_ptr<AreaImpl>& host,
                                                      const DeviceWindowAreaOptions& options) {
  host->detach_abandoned(typeid(DeviceAreaImpl), calls::device_area);
  const Team& team = host->context(calls::device_area.text()).team;
  int device = 0;
  all_or_none(team, [&] {
    static_cast<void>(device_count());
    device = current_device();
  });
  auto state =
      std::make_shared<DeviceAreaImpl>(host, device, agree_on_options(team, device, options));
  host->attach(state);
  const std::size_t steps = bits_in(static_cast<std::size_t>(team.size() - 1));
  state->context_->fence_signals = state->context_->blocks.find(state->add_signals(host, steps));
  return state;
}

DeviceAreaImpl::DeviceAreaImpl(const std::shared_ptr<AreaImpl>& host, int device,
                               const DeviceWindowAreaOptions& options)
    : CollectiveArea(host->context(calls::device_area.text()).team, true),
      device_(device),
      context_(std::make_unique<DeviceContext>(host, calls::device_area, device, options)),
      transport_(make_stream_transport(*context_, options)) {
  try {
    context_->connect();
  } catch (const Error&) {  // thrown on every rank
    if (transport_) transport_->shutdown();
    throw;
  }
}

DeviceContext& DeviceAreaImpl::context(const char* operation) const {
  require_open(operation);
  return *context_;
}

StreamChannel& DeviceAreaImpl::channel_for(StreamContext& stream) {
  const std::scoped_lock lock(channels_mutex_);
  std::shared_ptr<StreamChannel>& channel = channels_[&stream];
  if (!channel) {
    channel = transport_ ? transport_->open_channel(stream)
                         : std::make_shared<StreamChannel>(*context_, stream);
  }
  return *channel;
}

DeviceWindowAreaStatistics DeviceAreaImpl::statistics() const {
  const DeferredFreeTable::Usage usage = frees().usage();
  if (!open) return {.peak_bytes = usage.peak};
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = context_->allocator.own().bytes(),
          .blocks = context_->allocator.own().count(),
          .staging_bytes = context_->staging.pool.bytes()};
}

std::shared_ptr<DeviceAllocation> DeviceAreaImpl::allocate(const std::shared_ptr<AreaImpl>& host,
                                                           const AllocRequest& request) {
  begin_collective(*host, request.collective);
  const AgreedSizes sizes = agree_on_sizes(*host, request);
  std::optional<DeviceScope> scope;
  all_or_none(context_->env.team, [&] { scope.emplace(device_); });

  const std::size_t slot = add_block(context_->allocator.take(request.bytes(), sizes.alignment));
  auto made = make_allocation(host, request, slot);
  context_->env.attempt([&] { context_->zero(*made->block); });
  context_->barrier(request.collective);
  if (!sizes.bytes.all_equal()) gather_extents(context_->host, request, *made);
  return made;
}

std::shared_ptr<Allocation> DeviceAreaImpl::signals(const std::shared_ptr<AreaImpl>& host,
                                                    std::size_t count) {
  begin_collective(*host, calls::device_signals);
  return make_allocation(host, {calls::device_signals, count, 0, 1, {}}, add_signals(host, count));
}

void DeviceAreaImpl::trim(AreaImpl& host) {
  begin_collective(host, calls::device_trim);
  context_->allocator.trim();
}

/// Also reclaims freed blocks. Queued work on a block must end before other ranks learn it is free.
void DeviceAreaImpl::begin_collective(AreaImpl& host, CallName collective) {
  require_open(collective.text());
  release_finished();
  const DeferredFreeTable::FreedSet freed = frees().collect_freed();
  if (!freed.words.empty() && context_->env.team.may_enter_mpi()) {
    context_->env.attempt([&] { context_->quiet(); });
  }
  const DeferredFreeTable::FreedSet outcome = host.begin_collective(collective, freed);
  context_->barrier(collective);
  for (const std::size_t slot : frees().reclaim(outcome, collective, context_->host.collectives)) {
    const std::unique_ptr<DeviceBlock> block = context_->blocks.remove(slot);
    block->counters ? context_->ipc_signals.cancel(slot) : context_->allocator.release(*block);
  }
}

std::size_t DeviceAreaImpl::add_signals(const std::shared_ptr<AreaImpl>& host, std::size_t count) {
  DeviceBlock block;
  block.counters =
      allocate_within(host, {calls::signals, count, sizeof(SignalWords), alignof(SignalWords), {}});
  if (count > most_keys) {
    throw InvalidArgument(
        concat("a set holds at most ", most_keys, " device signals, not ", count));
  }
  const std::size_t slot = add_block(std::move(block));
  DeviceBlock& entered = *context_->blocks.find(slot);
  for (std::uint32_t index = 0; index < count; ++index) {
    entered.signal_states.push_back(
        {{static_cast<std::uint32_t>(slot), index}, entered.counters.get()});
  }
  context_->host.collectives.barrier(calls::device_signals);
  return slot;
}

std::size_t DeviceAreaImpl::add_block(DeviceBlock&& block) {
  const std::size_t slot = frees().add(block.bytes);
  context_->blocks.add(slot, std::move(block));
  if (slot < most_keys) return slot;
  frees().mark_freed(slot);
  throw OutOfMemory(concat("a device area holds at most ", most_keys, " buffers and signals"));
}

std::shared_ptr<DeviceAllocation> DeviceAreaImpl::make_allocation(
    const std::shared_ptr<AreaImpl>& host, const AllocRequest& request, std::size_t slot) {
  auto made = std::make_shared<DeviceAllocation>();
  made->keep_alive = shared_from_this();
  initialize(*made, request, host, *this, slot, 0);
  made->block = context_->blocks.find(slot);
  made->direct = &own_rank_only();
  made->direct_bases = &made->block->piece.address;
  return made;
}

void DeviceAreaImpl::release_finished() {
  context_->env.attempt([&] { static_cast<void>(context_->streams.are_idle()); });
}

void DeviceAreaImpl::quiet_host_buffers() {
  context_->env.attempt([&] { context_->staging.quiet(StagingEngine::Scope::to_host_buffers); });
}

bool DeviceAreaImpl::is_quiet() { return context_->staging.is_quiet(); }

void DeviceAreaImpl::prepare_for_reuse() {
  context_->staging.progress(1);
  if (context_->env.errors.has_failed())
    context_->streams.drain_after_error(StreamPool::Which::own);
}

void DeviceAreaImpl::after_revoke() {
  StagingPool& pool = context_->staging.pool;
  std::unique_lock lock(pool.mutex);
  if (!pool.has_accessed_exposed_memory) return;
  lock.unlock();
  const auto await = [&] { context_->streams.await(StreamPool::Which::own); };
  if (!context_->env.errors.has_failed() && context_->env.attempt(await)) return;
  context_->streams.drain_after_error(StreamPool::Which::own);
}

void DeviceAreaImpl::stop_threads() { context_->staging.retire_proxy(); }

void DeviceAreaImpl::drain() {
  const bool was_healthy = !context_->env.errors.has_failed();
  const bool is_healthy = context_->env.attempt([&] {
    for (const auto& [stream, channel] : channels_) channel->submit_pending_aside();
    context_->staging.quiet(StagingEngine::Scope::all);
    context_->streams.await(StreamPool::Which::all);
  });
  if (!is_healthy) context_->streams.drain_after_error(StreamPool::Which::all);
  try {
    if (was_healthy && !is_healthy) context_->env.errors.check();
  } catch (const Error& error) {
    warn(error.what());  // as no call is left to throw it
  }
}

void DeviceAreaImpl::tear_down(const char* reason) {
  context_->staging.finish();
  if (transport_) transport_->shutdown();
  context_->shutdown();
  mark_closed(reason);
  channels_.clear();
  transport_.reset();
  context_.reset();
}

}  // namespace transom::detail::gpu
