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
  if (state) state->ledger().drop(block_slot);
}

void meet_in_health(Works& works, Collective collective) {
  Site& site = works.site;
  if (!works.fabric.agreement.vote(collective,
                                   Objection(site.health.has_failed(), site.team.rank())))
    return;
  site.wait_until(
      Awaited::mpi, [] { return false; }, "word of why the device area has failed");
}

std::shared_ptr<DeviceState> DeviceState::build(const std::shared_ptr<AreaState>& host,
                                                const DeviceWindowAreaOptions& options) {
  host->detach_abandoned(Collective::device_area);
  const Team& team = host->fabric(name_of(Collective::device_area)).team;
  int device = 0;
  team.together([&] {
    static_cast<void>(device_count());
    device = current_device();
  });
  auto state = std::make_shared<DeviceState>(host, device, agree_on_options(team, device, options));
  host->attach(state);
  const auto steps = std::bit_width(static_cast<std::size_t>(team.size() - 1));
  state->works_->fence_signals = state->works_->blocks.find(state->add_signals(host, steps));
  return state;
}

DeviceState::DeviceState(const std::shared_ptr<AreaState>& host, int device,
                         const DeviceWindowAreaOptions& options)
    : device_(device),
      works_(std::make_unique<Works>(host, device, options)),
      alone_{static_cast<unsigned>(host->rank), 1} {
  on_device = true;
  rank = host->rank;
  size = host->size;
}

Works& DeviceState::works(const char* operation) const {
  if (open) return *works_;
  throw InvalidState(
      concat(operation, " needs a device area that ", closed_by_, " has already freed"));
}

DeviceWindowAreaStatistics DeviceState::statistics() const {
  const Ledger::Usage usage = ledger_.usage();
  if (!open) return {.peak_bytes = usage.peak};
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = works_->slabs.own().bytes(),
          .blocks = works_->slabs.own().count(),
          .staging_bytes = works_->courier.depot.bytes()};
}

std::shared_ptr<Allocation> DeviceState::allocate(const std::shared_ptr<AreaState>& host,
                                                  const Order& order) {
  Works& parts = works(name_of(order.collective));
  convene(*host, order.collective);
  const Terms terms = agree_on(*host, order);
  std::optional<DeviceScope> scope;
  parts.site.team.together([&] { scope.emplace(device_); });

  auto made =
      claim(host, enter(parts.slabs.take(order.count * order.element_size, terms.alignment)),
            order.count);
  made->name = order.options.name;
  parts.site.attempt([&] { parts.zero(*made->block); });
  meet_in_health(parts, order.collective);
  if (!terms.bytes.unanimous())
    made->parts = gather_parts(parts.fabric, order.collective, made->own);
  return made;
}

std::shared_ptr<Allocation> DeviceState::signals(const std::shared_ptr<AreaState>& host,
                                                 std::size_t count) {
  static_cast<void>(works(name_of(Collective::device_signals)));
  convene(*host, Collective::device_signals);
  return claim(host, add_signals(host, count), count);
}

void DeviceState::trim(AreaState& host) {
  Works& parts = works(name_of(Collective::device_trim));
  convene(host, Collective::device_trim);
  parts.slabs.trim();
}

/// As the host area's. Work that is queued on a dropped block must end before others hear of it.
void DeviceState::convene(AreaState& host, Collective collective) {
  Works& parts = *works_;
  release_finished();
  const Ledger::Drops drops = ledger_.collect_drops();
  if (!drops.words.empty() && parts.site.team.may_enter_mpi()) {
    parts.site.attempt([&] { parts.settle(); });
  }
  const Ledger::Drops outcome = host.convene(collective, drops);
  meet_in_health(parts, collective);
  for (const std::size_t slot : ledger_.reclaim(outcome, collective, parts.fabric.agreement)) {
    release(slot);
  }
}

void DeviceState::release(std::size_t slot) {
  const std::unique_ptr<Block> block = works_->blocks.remove(slot);
  block->counters ? works_->handover.cancel(slot) : works_->slabs.release(*block);
}

std::size_t DeviceState::add_signals(const std::shared_ptr<AreaState>& host, std::size_t count) {
  Block block;
  block.counters =
      allocate_within(host, {Collective::signals, count, sizeof(Counter), alignof(Counter), {}});
  if (count > most_keys) {
    throw InvalidArgument(
        concat("a set holds at most ", most_keys, " device signals, not ", count));
  }
  const std::size_t slot = enter(std::move(block));
  Block& entered = *works_->blocks.find(slot);
  for (std::uint32_t index = 0; index < count; ++index) {
    entered.tallies.push_back({{static_cast<std::uint32_t>(slot), index}, entered.counters.get()});
  }
  works_->fabric.agreement.meet(Collective::device_signals);
  return slot;
}

std::size_t DeviceState::enter(Block&& block) {
  const std::size_t slot = ledger_.enter(block.bytes);
  works_->blocks.add(slot, std::move(block));
  if (slot < most_keys) return slot;
  ledger_.drop(slot);
  throw OutOfMemory(concat("a device area holds at most ", most_keys, " buffers and signals"));
}

std::shared_ptr<DeviceAllocation> DeviceState::claim(const std::shared_ptr<AreaState>& host,
                                                     std::size_t slot, std::size_t count) {
  auto made = std::make_shared<DeviceAllocation>();
  made->domain = this;
  made->area = host;
  made->state = shared_from_this();
  made->block_slot = static_cast<std::uint32_t>(slot);
  made->block = works_->blocks.find(slot);
  made->own = {0, count};
  made->direct = &alone_;
  made->direct_bases = &made->block->piece.address;
  return made;
}

void DeviceState::release_finished() {
  works_->site.attempt([&] { static_cast<void>(works_->queues.are_idle()); });
}

void DeviceState::settle_host_buffers() {
  works_->site.attempt([&] { works_->courier.settle(Courier::Scope::to_host_buffers); });
}

bool DeviceState::is_settled() { return works_->courier.is_settled(); }

void DeviceState::prepare_for_reuse() {
  works_->courier.serve(1);
  if (works_->site.health.has_failed()) works_->queues.run_dry(Queues::Which::own);
}

void DeviceState::leave_exposed_memory() {
  Depot& depot = works_->courier.depot;
  std::unique_lock lock(depot.mutex);
  if (!depot.has_served_exposed_memory) return;
  lock.unlock();
  const auto await = [&] { works_->queues.await(Queues::Which::own); };
  if (!works_->site.health.has_failed() && works_->site.attempt(await)) return;
  works_->queues.run_dry(Queues::Which::own);
}

void DeviceState::stop_threads() { works_->courier.do_without_proxy(); }

void DeviceState::drain() {
  Works& parts = *works_;
  const bool was_healthy = !parts.site.health.has_failed();
  const bool is_healthy = parts.site.attempt([&] { parts.drain(); });
  if (!is_healthy) parts.queues.run_dry(Queues::Which::all);
  try {
    if (was_healthy && !is_healthy) parts.site.health.check();
  } catch (const Error& error) {
    warn(error.what());  // as no call is left to throw it
  }
}

void DeviceState::tear_down(const char* reason) {
  works_->dismantle();
  open = false;
  alone_.count = 0;
  closed_by_ = reason;
  works_.reset();
}

}  // namespace transom::detail::gpu
