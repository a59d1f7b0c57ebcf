#include "mpi/area/area_impl.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/heap_impl.hpp"
#include "mpi/area/options.hpp"
#include "mpi/area/registry.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <random>

namespace transom::detail {
namespace {

std::uint64_t agree_on_id(const Team& team) {
  std::array<std::uint64_t, 1> id{};
  team.all_or_none([&] {
    std::random_device entropy;
    id[0] = std::uniform_int_distribution<std::uint64_t>()(entropy);
  });
  team.reduce(team.comm(), id, MPI_BXOR);
  return id[0];
}

}  // namespace

std::shared_ptr<AreaImpl> AreaImpl::build(MPI_Comm comm, const WindowAreaOptions& options) {
  Registry& registry = Registry::instance();
  Team team = registry.assemble(comm, timeout_in(options));
  const WindowAreaOptions agreed = agree_on_options(team, options);
  const std::uint64_t id = agree_on_id(team);
  registry.free_abandoned(team);
  auto owned = std::make_shared<AreaImpl>(std::move(team), agreed, id);
  registry.add(owned);
  std::shared_ptr<AreaImpl> area(owned.get(), [owned](AreaImpl* /*same*/) mutable {
    std::exchange(owned, nullptr)->release_detector_.announce();
  });
  try {
    const auto reserve = reserve_heap(area, agreed.heap_bytes);
    if (reserve) area->heap_slot_ = std::exchange(reserve->slot, std::nullopt);  // never dropped
    const auto heap = std::make_shared<HeapImpl>(area, reserve);
    area->heap_.reset(new Heap(heap));
    if (*agreed.check) area->detector_ = std::make_unique<checking::RaceDetector>(*area->context_);
    if (area->detector_ && reserve) {
      static_cast<void>(area->detector_->buffers.add(
          reserve, 1, checking::BufferRegistry::Kind::heap_reserve, {}));
      heap->stamps = area->detector_->stamps =
          std::make_shared<checking::HeapStamps>(area, *reserve);
    }
  } catch (const Error&) {  // which every rank has
    area->close();
    throw;
  }
  return area;
}

AreaImpl::AreaImpl(Team team, const WindowAreaOptions& options, std::uint64_t id)
    : id_(id),
      group_id_(Registry::instance().find_group_id(team.comm()).value_or(id)),
      context_(std::make_unique<AreaContext>(std::move(team), options)),
      release_detector_(context_->team, context_->collectives,
                        [this](std::size_t neighbour) { discard_unused(neighbour); }) {
  rank = context_->team.rank();
  size = context_->team.size();
  const auto is_direct = [&](int peer) {
    return peer >= 0 && peer < size && context_->is_direct(peer);
  };
  int first = rank;
  int last = rank;
  while (is_direct(first - 1)) --first;
  while (is_direct(last + 1)) ++last;
  nearby_ = {static_cast<unsigned>(first), static_cast<unsigned>(last - first + 1)};
  alone_ = {static_cast<unsigned>(rank), 1};
  context_->collectives.set_activity_source(*this);
}

template <class Areas>
DeadlockDetector::Activity AreaImpl::activity_of(const Areas& areas,
                                                 std::span<const ThreadId> stuck) const {
  using Activity = DeadlockDetector::Activity;
  if (has_other_threads(stuck)) return Activity::has_other_threads;
  Activity busiest = Activity::silent;
  for (const auto& area : areas) {
    const std::unique_lock lock(area->parts_mutex_, std::try_to_lock);
    if (!lock) return Activity::has_other_threads;
    if (area->open && !area->is_quiet()) busiest = Activity::still_sending;
  }
  return busiest;
}

bool AreaImpl::is_quiet() {
  return context_->is_quiet() &&
         std::ranges::all_of(extensions_, [](const auto& one) { return one->is_quiet(); });
}

DeadlockDetector::Activity AreaImpl::activity(std::span<const ThreadId> stuck) {
  return activity_of(std::array{this}, stuck);
}

std::optional<DeadlockDetector::Deadlock> AreaImpl::participate_jointly(
    const DeadlockDetector::WaitState& wait_state) {
  const auto all = Registry::instance().of_group(group_id_);
  if (all.size() < 2) return std::nullopt;
  AreaImpl& first = *all.front();
  const std::unique_lock lock(first.parts_mutex_, std::try_to_lock);
  if (!lock || !first.open) return std::nullopt;
  return first.context_->collectives.joint_detector().participate(
      wait_state, [&](auto stuck) { return activity_of(all, stuck); });
}

int AreaImpl::compare(MPI_Comm comm) {
  const std::scoped_lock lock(compare_mutex_);
  return is_comparable_ ? context_->team.compare(comm) : MPI_UNEQUAL;
}

void AreaImpl::check_deadlock(CheckedCollectives::WaitState& wait_state) {
  const std::unique_lock lock(parts_mutex_, std::try_to_lock);
  if (!lock || !open) return;
  context_->collectives.check_deadlock(wait_state, 0,
                                       [] { return "the other ranks to build an area"; });
}

WindowAreaStatistics AreaImpl::statistics() const {
  const DeferredFreeTable::Usage usage = frees_.usage();
  if (!open) return {.peak_bytes = usage.peak};
  const WindowPool::Totals totals = context_->pool.totals();
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = totals.bytes + context_->collectives.bytes(),
          .windows = totals.handles + (context_->dynamic_window ? 2 : 1)};
}

std::size_t AreaImpl::enter(const WindowPool::Block& block, std::size_t bytes) {
  const std::size_t slot = frees_.enter(bytes);
  blocks_.resize(std::max(blocks_.size(), slot + 1));
  blocks_[slot] = block;
  return slot;
}

void AreaImpl::discard_unused(std::size_t neighbour) const {
  const bool is_heap_used = heap_ && heap_->bytes_free() != heap_->bytes_reserved();
  std::vector<WindowPool::Block> kept;
  for (const std::size_t slot : frees_.held()) {
    if (slot != heap_slot_ || is_heap_used) kept.push_back(blocks_[slot]);
  }
  context_->pool.discard_all_but(kept, neighbour);
}

void AreaImpl::revoke(const Allocation& exposed) noexcept {
  const std::scoped_lock lock(parts_mutex_);
  if (!open) return;
  or_end_job("requests may still touch an exposed array that is being dropped", [&] {
    if (detector_) detector_->give_back(exposed.window->own());
    context_->revoke(*exposed.window);
    for (const auto& extension : extensions_) extension->leave_exposed_memory();
  });
}

void AreaImpl::quiet(const DeferredFreeTable::FreedSet& freed) {
  if (detector_) detector_->complete_orphans();
  context_->quiet();
  if (freed.words.empty()) return;
  for (const auto& extension : extensions_) extension->quiet_host_buffers();
}

void AreaImpl::attach(std::shared_ptr<AreaExtension> extension) {
  const std::scoped_lock lock(parts_mutex_);
  extensions_.push_back(std::move(extension));
}

void AreaImpl::detach(AreaExtension& extension, Collective collective, const char* reason) {
  if (context(name_of(collective)).team.may_enter_mpi()) extension.drain();
  begin_collective(collective, MinMax());
  const std::scoped_lock lock(parts_mutex_);
  extension.tear_down(reason);
  std::erase_if(extensions_, [&](const auto& one) { return one.get() == &extension; });
}

void AreaImpl::detach_abandoned(Collective collective) {
  begin_collective(collective, MinMax());
  for (std::size_t i = extensions_.size(); i-- > 0;) {
    const auto extension = extensions_[i];  // a copy acquires what the last other owner released
    if (!context_->collectives.allreduce_max(collective,
                                             AnyRank(extension.use_count() > 2, rank))) {
      detach(*extension, collective, "a newer area");
    }
  }
}

void AreaImpl::stop_threads() {
  context_->release_progress_thread();
  for (const auto& extension : extensions_) extension->stop_threads();
}

void AreaImpl::trim() {
  const trace::Span span("trim");
  begin_collective(Collective::trim, MinMax());
  context_->link_pool.sweep();
  context_->pool.trim();
}

void AreaImpl::close() {
  if (!open) return;
  require_working_mpi();
  const trace::Span span("close");
  const AnyRank own = check_thread(Collective::close);
  if (!own) drain();
  throw_if_barred(Collective::close, context_->collectives.allreduce_max(Collective::close, own));
  if (detector_) std::ranges::for_each(detector_->buffers.list_alive(), warn);
  tear_down("close()");
  Registry::instance().remove(*this);
}

void AreaImpl::drain() {
  if (detector_) detector_->complete_all();
  for (const auto& extension : extensions_) extension->drain();
  context_->channels.complete_all(&Channel::flush);
  context_->quiet();
}

void AreaImpl::tear_down(const char* reason) {
  {
    const std::scoped_lock lock(compare_mutex_);
    is_comparable_ = false;
  }
  const std::scoped_lock lock(parts_mutex_);
  or_end_job("an area was left half freed", [&] {
    release_detector_.finish();
    for (const auto& extension : std::exchange(extensions_, {})) extension->tear_down(reason);
    context_->link_pool.finish();
    context_->am.stop_notices();
    context_->collectives.finish();
    context_->am.finish();
    discard_unused(context_->team.node_rank());
  });
  context_->pool.for_each_window([this](const Window& window) {
    if (window.segment() != nullptr && !window.segment()->keep_alive()) has_own_memory_ = false;
  });
  open = false;
  nearby_.count = alone_.count = 0;
  closed_by_ = reason;
  detector_.reset();
  context_.reset();
}

/// On one node a thread that may not enter MPI can still tell the other ranks so.
AnyRank AreaImpl::check_thread(Collective collective) const {
  const Team& team = context_->team;
  if (team.spans_nodes()) team.require_mpi(name_of(collective));
  return {!team.may_enter_mpi(), rank};
}

void AreaImpl::throw_if_barred(Collective collective, const AnyRank& barred) {
  if (!barred) return;
  throw InvalidState(concat("on rank ", barred.rank(), ": ", name_of(collective),
                            " needs MPI, but ", thread_rule));
}

void AreaImpl::throw_closed(const char* operation) const {
  throw InvalidState(concat(operation, " needs an area that ", closed_by_, " has already freed"));
}

void AreaImpl::throw_no_rank(const char* operation, int peer, const BufferBase* buffer) const {
  throw InvalidArgument(concat(operation, " names rank ", peer, ", but the area has ranks 0 to ",
                               size - 1, buffer_note(buffer)));
}

}  // namespace transom::detail
