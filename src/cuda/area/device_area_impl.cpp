#include "cuda/area/device_area_impl.hpp"

#include "core/util/text.hpp"
#include "cuda/area/options.hpp"

#include <transom/area/detail/signal_words.hpp>
#include <transom/error.hpp>

#include <bit>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t most_keys = std::size_t{1} << SignalKey::bits;

}  // namespace

DeviceAllocation::~DeviceAllocation() {
  if (state) state->frees().drop(block_slot);
}

void checked_barrier(DeviceContext& context, Collective collective) {
  DeviceEnv& env = context.env;
  if (!context.context.collectives.allreduce_max(collective,
                                                 AnyRank(env.errors.has_failed(), env.team.rank())))
    return;
  env.wait_until(
      PollMode::mpi, [] { return false; }, "word of why the device area has failed");
}

std::shared_ptr<DeviceAreaImpl> DeviceAreaImpl::build(const std::shared_ptr<AreaImpl>& host,
                                                      const DeviceWindowAreaOptions& options) {
  host->detach_abandoned(Collective::device_area);
  const Team& team = host->context(name_of(Collective::device_area)).team;
  int device = 0;
  team.all_or_none([&] {
    static_cast<void>(device_count());
    device = current_device();
  });
  auto state =
      std::make_shared<DeviceAreaImpl>(host, device, agree_on_options(team, device, options));
  host->attach(state);
  const auto steps = std::bit_width(static_cast<std::size_t>(team.size() - 1));
  state->context_->fence_signals = state->context_->blocks.find(state->add_signals(host, steps));
  return state;
}

DeviceAreaImpl::DeviceAreaImpl(const std::shared_ptr<AreaImpl>& host, int device,
                               const DeviceWindowAreaOptions& options)
    : device_(device),
      context_(std::make_unique<DeviceContext>(host, device, options)),
      alone_{static_cast<unsigned>(host->rank), 1} {
  on_device = true;
  rank = host->rank;
  size = host->size;
}

DeviceContext& DeviceAreaImpl::context(const char* operation) const {
  if (open) return *context_;
  throw InvalidState(
      concat(operation, " needs a device area that ", closed_by_, " has already freed"));
}

DeviceWindowAreaStatistics DeviceAreaImpl::statistics() const {
  const DeferredFreeTable::Usage usage = frees_.usage();
  if (!open) return {.peak_bytes = usage.peak};
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = context_->slabs.own().bytes(),
          .blocks = context_->slabs.own().count(),
          .staging_bytes = context_->staging.pool.bytes()};
}

std::shared_ptr<Allocation> DeviceAreaImpl::allocate(const std::shared_ptr<AreaImpl>& host,
                                                     const AllocRequest& request) {
  DeviceContext& parts = context(name_of(request.collective));
  begin_collective(*host, request.collective);
  const AgreedSizes sizes = agree_on(*host, request);
  std::optional<DeviceScope> scope;
  parts.env.team.all_or_none([&] { scope.emplace(device_); });

  auto made = make_allocation(
      host, enter(parts.slabs.take(request.count * request.element_size, sizes.alignment)),
      request.count);
  made->name = request.options.name;
  parts.env.attempt([&] { parts.zero(*made->block); });
  checked_barrier(parts, request.collective);
  if (!sizes.bytes.all_equal())
    made->parts = gather_parts(parts.context, request.collective, made->own);
  return made;
}

std::shared_ptr<Allocation> DeviceAreaImpl::signals(const std::shared_ptr<AreaImpl>& host,
                                                    std::size_t count) {
  static_cast<void>(context(name_of(Collective::device_signals)));
  begin_collective(*host, Collective::device_signals);
  return make_allocation(host, add_signals(host, count), count);
}

void DeviceAreaImpl::trim(AreaImpl& host) {
  DeviceContext& parts = context(name_of(Collective::device_trim));
  begin_collective(host, Collective::device_trim);
  parts.slabs.trim();
}

/// As the host area's. Work that is queued on a dropped block must end before others hear of it.
void DeviceAreaImpl::begin_collective(AreaImpl& host, Collective collective) {
  DeviceContext& parts = *context_;
  release_finished();
  const DeferredFreeTable::FreedSet freed = frees_.collect_freed();
  if (!freed.words.empty() && parts.env.team.may_enter_mpi()) {
    parts.env.attempt([&] { parts.quiet(); });
  }
  const DeferredFreeTable::FreedSet outcome = host.begin_collective(collective, freed);
  checked_barrier(parts, collective);
  for (const std::size_t slot : frees_.reclaim(outcome, collective, parts.context.collectives)) {
    release(slot);
  }
}

void DeviceAreaImpl::release(std::size_t slot) {
  const std::unique_ptr<DeviceBlock> block = context_->blocks.remove(slot);
  block->counters ? context_->ipc_signals.cancel(slot) : context_->slabs.release(*block);
}

std::size_t DeviceAreaImpl::add_signals(const std::shared_ptr<AreaImpl>& host, std::size_t count) {
  DeviceBlock block;
  block.counters = allocate_within(
      host, {Collective::signals, count, sizeof(SignalWords), alignof(SignalWords), {}});
  if (count > most_keys) {
    throw InvalidArgument(
        concat("a set holds at most ", most_keys, " device signals, not ", count));
  }
  const std::size_t slot = enter(std::move(block));
  DeviceBlock& entered = *context_->blocks.find(slot);
  for (std::uint32_t index = 0; index < count; ++index) {
    entered.signal_states.push_back(
        {{static_cast<std::uint32_t>(slot), index}, entered.counters.get()});
  }
  context_->context.collectives.barrier(Collective::device_signals);
  return slot;
}

std::size_t DeviceAreaImpl::enter(DeviceBlock&& block) {
  const std::size_t slot = frees_.enter(block.bytes);
  context_->blocks.add(slot, std::move(block));
  if (slot < most_keys) return slot;
  frees_.drop(slot);
  throw OutOfMemory(concat("a device area holds at most ", most_keys, " buffers and signals"));
}

std::shared_ptr<DeviceAllocation> DeviceAreaImpl::make_allocation(
    const std::shared_ptr<AreaImpl>& host, std::size_t slot, std::size_t count) {
  auto made = std::make_shared<DeviceAllocation>();
  made->area_base = this;
  made->area = host;
  made->state = shared_from_this();
  made->block_slot = static_cast<std::uint32_t>(slot);
  made->block = context_->blocks.find(slot);
  made->own = {0, count};
  made->direct = &alone_;
  made->direct_bases = &made->block->piece.address;
  return made;
}

void DeviceAreaImpl::release_finished() {
  context_->env.attempt([&] { static_cast<void>(context_->queues.are_idle()); });
}

void DeviceAreaImpl::quiet_host_buffers() {
  context_->env.attempt([&] { context_->staging.quiet(StagingEngine::Scope::to_host_buffers); });
}

bool DeviceAreaImpl::is_quiet() { return context_->staging.is_quiet(); }

void DeviceAreaImpl::prepare_for_reuse() {
  context_->staging.progress(1);
  if (context_->env.errors.has_failed()) context_->queues.drain_after_error(StreamPool::Which::own);
}

void DeviceAreaImpl::leave_exposed_memory() {
  StagingPool& pool = context_->staging.pool;
  std::unique_lock lock(pool.mutex);
  if (!pool.has_served_exposed_memory) return;
  lock.unlock();
  const auto await = [&] { context_->queues.await(StreamPool::Which::own); };
  if (!context_->env.errors.has_failed() && context_->env.attempt(await)) return;
  context_->queues.drain_after_error(StreamPool::Which::own);
}

void DeviceAreaImpl::stop_threads() { context_->staging.do_without_proxy(); }

void DeviceAreaImpl::drain() {
  DeviceContext& parts = *context_;
  const bool was_sound = !parts.env.errors.has_failed();
  const bool is_sound = parts.env.attempt([&] { parts.drain(); });
  if (!is_sound) parts.queues.drain_after_error(StreamPool::Which::all);
  try {
    if (was_sound && !is_sound) parts.env.errors.check();
  } catch (const Error& error) {
    warn(error.what());  // as no call is left to throw it
  }
}

void DeviceAreaImpl::tear_down(const char* reason) {
  context_->shutdown();
  open = false;
  alone_.count = 0;
  closed_by_ = reason;
  context_.reset();
}

}  // namespace transom::detail::gpu
