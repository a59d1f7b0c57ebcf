#include "mpi/area/area_impl.hpp"

#include "core/util/text.hpp"
#include "core/util/trace.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail {

AreaImpl::AreaImpl(Team team, const WindowAreaOptions& options, std::uint64_t id,
                   const Group& group, std::shared_ptr<const ApplicationComm> comm)
    : CollectiveArea(team, false),
      id_(id),
      group_(group),
      is_checked_(*options.check),
      application_comm_(std::move(comm)),
      context_(std::make_unique<AreaContext>(std::move(team), options)),
      release_detector_(context_->team, context_->collectives,
                        [this](std::size_t node_rank) { discard_unused(node_rank); }) {
  const auto is_direct = [&](int peer) {
    return peer >= 0 && peer < size && context_->is_direct(peer);
  };
  int first = rank;
  int last = rank;
  while (is_direct(first - 1)) --first;
  while (is_direct(last + 1)) ++last;
  const int count = last - first + 1;
  const bool are_all = std::ranges::count_if(context_->team.node_ranks(), is_direct) == count;
  direct_ranks_ = {static_cast<unsigned>(first), static_cast<unsigned>(count),
                   are_all ? static_cast<unsigned>(size) : 0};

  context_->collectives.set_activity_source(*this);
}

template <class Areas>
DeadlockDetector::Activity AreaImpl::activity_of(const Areas& areas,
                                                 std::span<const ThreadId> stuck) const {
  using Activity = DeadlockDetector::Activity;
  if (has_other_threads(stuck)) return Activity::has_other_threads;
  Activity busiest = Activity::silent;
  for (const auto& area : areas) {
    const std::unique_lock lock(area->lifetime_mutex_, std::try_to_lock);
    if (!lock) return Activity::has_other_threads;
    if (area->open && !area->is_quiet()) busiest = Activity::still_sending;
  }
  return busiest;
}

/// The extensions come first, as they may send pings that the context must then count.
bool AreaImpl::is_quiet() {
  return std::ranges::all_of(extensions_, &AreaExtension::is_quiet) && context_->is_quiet();
}

DeadlockDetector::Activity AreaImpl::activity(std::span<const ThreadId> stuck) {
  return activity_of(std::array{this}, stuck);
}

std::optional<DeadlockDetector::Deadlock> AreaImpl::participate_jointly(
    const DeadlockDetector::WaitState& wait_state) {
  const auto all = group_.members(group_.id);
  if (all.size() < 2) return std::nullopt;
  AreaImpl& first = *all.front();
  const std::unique_lock lock(first.lifetime_mutex_, std::try_to_lock);
  if (!lock || !first.open) return std::nullopt;
  return first.context_->collectives.joint_detector().participate(
      wait_state, [&](auto stuck) { return activity_of(all, stuck); });
}

int AreaImpl::compare(MPI_Comm comm) {
  const std::scoped_lock lock(compare_mutex_);
  return is_comparable_ ? context_->team.compare(comm) : MPI_UNEQUAL;
}

void AreaImpl::check_deadlock(CheckedCollectives::WaitState& wait_state) {
  const std::unique_lock lock(lifetime_mutex_, std::try_to_lock);
  if (!lock || !open) return;
  context_->collectives.check_deadlock(wait_state, 0,
                                       [] { return "the other ranks to build an area"; });
}

WindowAreaStatistics AreaImpl::statistics() const {
  const DeferredFreeTable::Usage usage = frees().usage();
  if (!open) return {.peak_bytes = usage.peak};
  const WindowPool::Totals totals = context_->pool.totals();
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = totals.bytes + context_->collectives.bytes(),
          .windows =
              totals.handles + (context_->dynamic_window ? 2U : 1U) + (context_->claims ? 1U : 0U)};
}

std::size_t AreaImpl::add_block(const WindowPool::Block& block, std::size_t bytes) {
  const std::size_t slot = frees().add(bytes);
  blocks_.resize(std::max(blocks_.size(), slot + 1));
  blocks_[slot] = block;
  return slot;
}

void AreaImpl::discard_unused(std::size_t node_rank) const {
  const bool is_heap_used = heap_ && heap_->bytes_free() != heap_->bytes_reserved();
  std::vector<WindowPool::Block> kept;
  for (const std::size_t slot : frees().held()) {
    if (slot != heap_slot_ || is_heap_used) kept.push_back(blocks_[slot]);
  }
  context_->pool.discard_all_but(kept, node_rank);
}

void AreaImpl::quiet(const DeferredFreeTable::FreedSet& freed) {
  for (const auto& extension : extensions_) extension->complete_orphans();
  context_->quiet();
  if (freed.words.empty()) return;
  for (const auto& extension : extensions_) extension->quiet_host_buffers();
}

void AreaImpl::attach(std::shared_ptr<AreaExtension> extension) {
  const std::scoped_lock lock(lifetime_mutex_);
  const std::scoped_lock list_lock(extensions_mutex_);
  extensions_.push_back(std::move(extension));
}

void AreaImpl::detach(AreaExtension& extension, CallName collective, const char* reason) {
  if (context(collective.text()).team.may_enter_mpi()) extension.drain();
  begin_collective(collective, MinMax());
  const std::scoped_lock lock(lifetime_mutex_);
  extension.tear_down(reason);
  const std::scoped_lock list_lock(extensions_mutex_);
  std::erase_if(extensions_, [&](const auto& one) { return one.get() == &extension; });
}

void AreaImpl::detach_abandoned(const std::type_info& type, CallName collective) {
  begin_collective(collective, MinMax());
  for (std::size_t i = extensions_.size(); i-- > 0;) {
    // Copying the pointer synchronizes with the thread that released the last other copy.
    const auto extension = extensions_[i];
    if (const AreaExtension& one = *extension; typeid(one) != type) continue;
    if (!context_->collectives.allreduce_max(collective,
                                             AnyRank(extension.use_count() > 2, rank))) {
      detach(*extension, collective, "a newer area");
    }
  }
}

void AreaImpl::stop_threads() {
  context_->progress.stop_thread();
  for (const auto& extension : extensions_) extension->stop_threads();
}

void AreaImpl::begin_finalize() {
  context("freeing an area").team.adopt_thread();
  for (const auto& extension : extensions_) extension->begin_finalize();
  drain();
}

void AreaImpl::trim() {
  const trace::Span span("trim");
  begin_collective(calls::trim, MinMax());
  for (const auto& extension : extensions_) extension->release_unused();
  context_->pool.trim();
}

void AreaImpl::close() {
  if (!open) return;
  require_working_mpi();
  const trace::Span span("close");
  const AnyRank own = check_thread(calls::close);
  if (!own) drain();
  throw_if_wrong_thread(calls::close, context_->collectives.commit_max(calls::close, own));
  tear_down("close()");
}

void AreaImpl::drain() {
  for (const auto& extension : extensions_) extension->drain();
  context_->channels.submit_logs();
  context_->channels.complete_all(&Channel::flush);
  context_->quiet();
}

void AreaImpl::tear_down(const char* reason) {
  {
    const std::scoped_lock lock(compare_mutex_);
    is_comparable_ = false;
  }
  const std::scoped_lock lock(lifetime_mutex_);
  Extensions detached;
  {
    const std::scoped_lock list_lock(extensions_mutex_);
    detached.swap(extensions_);
  }
  or_end_job("an area was left half freed", [&] {
    release_detector_.finish();
    for (const auto& extension : detached) extension->tear_down(reason);
    context_->notices.stop();
    context_->am.complete_all();
    context_->collectives.finish();
    context_->am.finish();
    discard_unused(context_->team.node_rank());
  });
  context_->pool.for_each_window([this](const Window& window) {
    if (window.segment() != nullptr && !window.segment()->keep_alive()) has_own_memory_ = false;
  });
  mark_closed(reason);
  direct_ranks_ = {};
  detached.clear();  // before the context, which their destructors use
  context_.reset();
  application_comm_.reset();
}

/// On one node, a thread that may not call MPI can tell the other ranks so through shared memory,
/// and all of them throw. Across nodes it can only throw by itself.
AnyRank AreaImpl::check_thread(CallName collective) const {
  const Team& team = context_->team;
  if (team.spans_nodes()) team.require_mpi(collective.text());
  return {!team.may_enter_mpi(), rank};
}

void AreaImpl::throw_if_wrong_thread(CallName collective, const AnyRank& wrong_thread) {
  if (!wrong_thread) return;
  throw InvalidState(concat("on rank ", wrong_thread.rank(), ": ", collective.text(),
                            " needs MPI, but ", thread_rule));
}

}  // namespace transom::detail
