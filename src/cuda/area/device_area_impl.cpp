#include "cuda/area/device_area_impl.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/area/options.hpp"
#include "cuda/transport/words/signals.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/area/detail/signal_words.hpp>
#include <transom/error.hpp>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t most_keys = std::size_t{1} << SignalKey::bits;

void check_signal_count(std::size_t count) {
  if (count <= most_keys) return;
  throw InvalidArgument(concat("a set holds at most ", most_keys, " device signals, not ", count));
}

}  // namespace

std::shared_ptr<DeviceAreaImpl> DeviceAreaImpl::build(const std::shared_ptr<AreaImpl>& host,
                                                      const DeviceWindowAreaOptions& options) {
  host->detach_abandoned(typeid(DeviceAreaImpl), calls::device_area);
  const Team& team = host->context(calls::device_area.text()).team;
  int device = 0;
  std::optional<DeviceScope> scope;
  all_or_none(team, [&] {
    static_cast<void>(device_count());
    device = current_device();
    scope.emplace(device);
  });
  auto state =
      std::make_shared<DeviceAreaImpl>(host, device, agree_on_options(team, device, options));
  host->attach(state);
  const std::size_t steps = bits_in(static_cast<std::size_t>(team.size() - 1));
  state->context_->fence_signals =
      state->context_->blocks.find(state->add_event_signals(host, steps));
  return state;
}

DeviceAreaImpl::DeviceAreaImpl(const std::shared_ptr<AreaImpl>& host, int device,
                               const DeviceWindowAreaOptions& options)
    : CollectiveArea(host->context(calls::device_area.text()).team, true),
      device_(device),
      context_(std::make_unique<DeviceContext>(host, calls::device_area, device, options)),
      transport_(make_stream_transport(*context_, options)) {
  try {
    // NCCL's kernels could get stuck behind a spin.
    context_->connect(calls::device_area,
                      transport_ ? Signalling::events : options.signalling.value());
  } catch (const Error&) {  // thrown on every rank
    if (transport_) transport_->shutdown();
    context_->shutdown();
    throw;
  }
}

DeviceContext& DeviceAreaImpl::context(const char* operation) const {
  require_open(operation);
  return *context_;
}

std::uintptr_t DeviceAreaImpl::mapped_address(const char* operation, const GlobalPtr& ptr) const {
  const Team& team = context(operation).env.team;
  if (ptr.buffer == nullptr || ptr.buffer->area_base != this) {
    throw InvalidArgument(concat(operation, " needs a view of one of this device area's buffers",
                                 buffer_note(ptr.buffer)));
  }
  if (ptr.local) return ptr.address;
  const DeviceBlock& block = *static_cast<const DeviceAllocation&>(*ptr.buffer).block;
  if (const auto base = block.base_on(team, ptr.rank)) return *base + ptr.address;
  throw InvalidArgument(concat(operation, " names the memory of rank ", ptr.rank, ", which rank ",
                               rank, " does not map", buffer_note(ptr.buffer),
                               ". It must be direct, and exposed memory must come from cudaMalloc "
                               "on both. Put with a stream engine"));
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
                                                    std::size_t count, Signalling signalling) {
  check_signalling(signalling);
  const bool by_words = signalling == Signalling::words;
  const CallName collective = by_words ? calls::device_word_signals : calls::device_signals;
  begin_collective(*host, collective);
  return make_allocation(
      host, {collective, count, 0, 1, {}},
      by_words ? add_word_signals(*host, count) : add_event_signals(host, count));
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
  if (!freed.words.empty() && context_->env.team.may_enter_mpi())
    context_->env.attempt([&] { context_->quiet(); });
  const DeferredFreeTable::FreedSet by_all = host.begin_collective(collective, freed);
  context_->barrier(collective);
  for (const std::size_t slot : frees().reclaim(by_all, collective, context_->host.collectives)) {
    const std::unique_ptr<DeviceBlock> block = context_->blocks.remove(slot);
    block->counters ? context_->ipc_signals.cancel(slot) : context_->allocator.release(*block);
  }
}

std::size_t DeviceAreaImpl::add_event_signals(const std::shared_ptr<AreaImpl>& host,
                                              std::size_t count) {
  DeviceBlock block;
  block.counters =
      allocate_within(host, {calls::signals, count, sizeof(SignalWords), alignof(SignalWords), {}});
  check_signal_count(count);
  const std::size_t slot = add_signals(std::move(block), count);
  context_->host.collectives.barrier(calls::device_signals);
  return slot;
}

std::size_t DeviceAreaImpl::add_word_signals(AreaImpl& host, std::size_t count) {
  agree_on_sizes(host, {calls::signals, count, sizeof(SignalWords), 1, {}});
  check_signal_count(count);
  if (!context_->spins.may_spin()) {
    throw CudaError(
        "signals by words need shared memory that the GPU can read, but cudaHostRegister has "
        "failed. Check ulimit -l");
  }
  const Team& team = context_->env.team;
  std::optional<DeviceScope> scope;
  all_or_none(team, [&] { scope.emplace(device_); });
  const std::size_t slot =
      add_signals(context_->allocator.take(count * WordSignal::bytes(team), cache_line), count);
  context_->env.attempt([&] { context_->zero(*context_->blocks.find(slot)); });
  context_->barrier(calls::device_word_signals);
  return slot;
}

std::size_t DeviceAreaImpl::add_signals(DeviceBlock&& block, std::size_t count) {
  const std::size_t slot = add_block(std::move(block));
  DeviceBlock& entered = *context_->blocks.find(slot);
  for (std::uint32_t index = 0; index < count; ++index) {
    entered.signal_states.push_back({{static_cast<std::uint32_t>(slot), index},
                                     entered.counters ? nullptr : &entered,
                                     entered.counters.get()});
  }
  return slot;
}

std::size_t DeviceAreaImpl::add_block(DeviceBlock&& block) {
  const std::size_t slot = frees().add(block.exposure == 0 ? block.bytes : 0);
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
  await_own_streams();
}

void DeviceAreaImpl::await_own_streams() {
  const auto await = [&] { context_->streams.await(StreamPool::Which::own); };
  if (!context_->env.errors.has_failed() && context_->env.attempt(await)) return;
  context_->streams.drain_after_error(StreamPool::Which::own);
}

void DeviceAreaImpl::stop_threads() { context_->staging.retire_proxy(); }

void DeviceAreaImpl::drain() {
  context_->spins.set_stage(Presence::closing);
  const bool was_healthy = !context_->env.errors.has_failed();
  const bool is_healthy = context_->env.attempt([&] {
    for (const auto& [stream, channel] : channels_) channel->submit_pending_aside();
    context_->staging.quiet(StagingEngine::Scope::all);
    context_->streams.await(StreamPool::Which::all);
    if (context_->env.has_untracked_work) context_->quiet();
    context_->spins.set_stage(Presence::left);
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
