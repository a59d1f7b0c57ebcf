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
  team.together([&] {
    std::random_device entropy;
    id[0] = std::uniform_int_distribution<std::uint64_t>()(entropy);
  });
  team.reduce(team.comm(), id, MPI_BXOR);
  return id[0];
}

}  // namespace

std::shared_ptr<AreaState> AreaState::build(MPI_Comm comm, const WindowAreaOptions& options) {
  Registry& registry = Registry::instance();
  Team team = registry.assemble(comm, timeout_in(options));
  const WindowAreaOptions agreed = agree_on_options(team, options);
  const std::uint64_t id = agree_on_id(team);
  registry.free_abandoned(team);
  auto owned = std::make_shared<AreaState>(std::move(team), agreed, id);
  registry.add(owned);
  std::shared_ptr<AreaState> area(owned.get(), [owned](AreaState* /*same*/) mutable {
    std::exchange(owned, nullptr)->abandonment_.announce();
  });
  try {
    const auto reserve = reserve_heap(area, agreed.heap_bytes);
    if (reserve) area->heap_slot_ = std::exchange(reserve->slot, std::nullopt);  // never dropped
    const auto heap = std::make_shared<HeapState>(area, reserve);
    area->heap_.reset(new Heap(heap));
    if (*agreed.check) area->checker_ = std::make_unique<checking::Checker>(*area->fabric_);
    if (area->checker_ && reserve) {
      static_cast<void>(
          area->checker_->atlas.add(reserve, 1, checking::Atlas::Kind::heap_reserve, {}));
      heap->stamps = area->checker_->stamps =
          std::make_shared<checking::HeapStamps>(area, *reserve);
    }
  } catch (const Error&) {  // which every rank has
    area->close();
    throw;
  }
  return area;
}

AreaState::AreaState(Team team, const WindowAreaOptions& options, std::uint64_t id)
    : id_(id),
      kin_(Registry::instance().find_kin(team.comm()).value_or(id)),
      fabric_(std::make_unique<Fabric>(std::move(team), options)),
      abandonment_(fabric_->team, fabric_->agreement,
                   [this](std::size_t neighbour) { discard_unused(neighbour); }) {
  rank = fabric_->team.rank();
  size = fabric_->team.size();
  const auto is_direct = [&](int peer) {
    return peer >= 0 && peer < size && fabric_->is_direct(peer);
  };
  int first = rank;
  int last = rank;
  while (is_direct(first - 1)) --first;
  while (is_direct(last + 1)) ++last;
  nearby_ = {static_cast<unsigned>(first), static_cast<unsigned>(last - first + 1)};
  alone_ = {static_cast<unsigned>(rank), 1};
  fabric_->agreement.set_witness(*this);
}

template <class Areas>
RollCall::Outlook AreaState::outlook_of(const Areas& areas, std::span<const ThreadId> stuck) const {
  using Outlook = RollCall::Outlook;
  if (has_other_threads(stuck)) return Outlook::has_other_threads;
  Outlook busiest = Outlook::silent;
  for (const auto& area : areas) {
    const std::unique_lock lock(area->for_vigils_, std::try_to_lock);
    if (!lock) return Outlook::has_other_threads;
    if (area->open && !area->is_settled()) busiest = Outlook::still_sending;
  }
  return busiest;
}

bool AreaState::is_settled() {
  return fabric_->is_settled() &&
         std::ranges::all_of(attachments_, [](const auto& one) { return one->is_settled(); });
}

RollCall::Outlook AreaState::outlook(std::span<const ThreadId> stuck) {
  return outlook_of(std::array{this}, stuck);
}

std::optional<RollCall::Verdict> AreaState::attend_jointly(const RollCall::Vigil& vigil) {
  const auto all = Registry::instance().of_kin(kin_);
  if (all.size() < 2) return std::nullopt;
  AreaState& first = *all.front();
  const std::unique_lock lock(first.for_vigils_, std::try_to_lock);
  if (!lock || !first.open) return std::nullopt;
  return first.fabric_->agreement.joint_roll_call().attend(
      vigil, [&](auto stuck) { return outlook_of(all, stuck); });
}

int AreaState::compare(MPI_Comm comm) {
  const std::scoped_lock lock(for_comparing_);
  return is_comparable_ ? fabric_->team.compare(comm) : MPI_UNEQUAL;
}

void AreaState::keep_vigil(Agreement::Vigil& vigil) {
  const std::unique_lock lock(for_vigils_, std::try_to_lock);
  if (!lock || !open) return;
  fabric_->agreement.keep_vigil(vigil, 0, [] { return "the other ranks to build an area"; });
}

WindowAreaStatistics AreaState::statistics() const {
  const Ledger::Usage usage = ledger_.usage();
  if (!open) return {.peak_bytes = usage.peak};
  const WindowPool::Totals totals = fabric_->pool.totals();
  return {.bytes_in_use = usage.bytes,
          .peak_bytes = usage.peak,
          .bytes_reserved = totals.bytes + fabric_->agreement.bytes(),
          .windows = totals.handles + (fabric_->dynamic_window ? 2 : 1)};
}

std::size_t AreaState::enter(const WindowPool::Block& block, std::size_t bytes) {
  const std::size_t slot = ledger_.enter(bytes);
  blocks_.resize(std::max(blocks_.size(), slot + 1));
  blocks_[slot] = block;
  return slot;
}

void AreaState::discard_unused(std::size_t neighbour) const {
  const bool is_heap_used = heap_ && heap_->bytes_free() != heap_->bytes_reserved();
  std::vector<WindowPool::Block> kept;
  for (const std::size_t slot : ledger_.held()) {
    if (slot != heap_slot_ || is_heap_used) kept.push_back(blocks_[slot]);
  }
  fabric_->pool.discard_all_but(kept, neighbour);
}

void AreaState::revoke(const Allocation& exposed) noexcept {
  const std::scoped_lock lock(for_vigils_);
  if (!open) return;
  or_end_job("requests may still touch an exposed array that is being dropped", [&] {
    if (checker_) checker_->give_back(exposed.window->own());
    fabric_->revoke(*exposed.window);
    for (const auto& attachment : attachments_) attachment->leave_exposed_memory();
  });
}

void AreaState::settle(const Ledger::Drops& drops) {
  if (checker_) checker_->complete_orphans();
  fabric_->settle();
  if (drops.words.empty()) return;
  for (const auto& attachment : attachments_) attachment->settle_host_buffers();
}

void AreaState::attach(std::shared_ptr<Attachment> attachment) {
  const std::scoped_lock lock(for_vigils_);
  attachments_.push_back(std::move(attachment));
}

void AreaState::detach(Attachment& attachment, Collective collective, const char* reason) {
  if (fabric(name_of(collective)).team.may_enter_mpi()) attachment.drain();
  convene(collective, Spread());
  const std::scoped_lock lock(for_vigils_);
  attachment.tear_down(reason);
  std::erase_if(attachments_, [&](const auto& one) { return one.get() == &attachment; });
}

void AreaState::detach_abandoned(Collective collective) {
  convene(collective, Spread());
  for (std::size_t i = attachments_.size(); i-- > 0;) {
    const auto attachment = attachments_[i];  // a copy acquires what the last other owner released
    if (!fabric_->agreement.vote(collective, Objection(attachment.use_count() > 2, rank))) {
      detach(*attachment, collective, "a newer area");
    }
  }
}

void AreaState::stop_threads() {
  fabric_->release_progress_thread();
  for (const auto& attachment : attachments_) attachment->stop_threads();
}

void AreaState::trim() {
  const trace::Span span("trim");
  convene(Collective::trim, Spread());
  fabric_->switchboard.sweep();
  fabric_->pool.trim();
}

void AreaState::close() {
  if (!open) return;
  require_working_mpi();
  const trace::Span span("close");
  const Objection own = objection_to(Collective::close);
  if (!own) drain();
  overrule(Collective::close, fabric_->agreement.vote(Collective::close, own));
  if (checker_) std::ranges::for_each(checker_->atlas.list_alive(), warn);
  tear_down("close()");
  Registry::instance().remove(*this);
}

void AreaState::drain() {
  if (checker_) checker_->complete_all();
  for (const auto& attachment : attachments_) attachment->drain();
  fabric_->roster.complete_all(&Channel::flush);
  fabric_->settle();
}

void AreaState::tear_down(const char* reason) {
  {
    const std::scoped_lock lock(for_comparing_);
    is_comparable_ = false;
  }
  const std::scoped_lock lock(for_vigils_);
  or_end_job("an area was left half freed", [&] {
    abandonment_.finish();
    for (const auto& attachment : std::exchange(attachments_, {})) attachment->tear_down(reason);
    fabric_->switchboard.finish();
    fabric_->messenger.fall_silent();
    fabric_->agreement.finish();
    fabric_->messenger.finish();
    discard_unused(fabric_->team.own_index());
  });
  fabric_->pool.for_each_window([this](const Window& window) {
    if (window.shares() != nullptr && !window.shares()->keeper()) has_own_memory_ = false;
  });
  open = false;
  nearby_.count = alone_.count = 0;
  closed_by_ = reason;
  checker_.reset();
  fabric_.reset();
}

/// On one node a thread that may not enter MPI can still tell the other ranks so.
Objection AreaState::objection_to(Collective collective) const {
  const Team& team = fabric_->team;
  if (team.spans_nodes()) team.require_mpi(name_of(collective));
  return {!team.may_enter_mpi(), rank};
}

void AreaState::overrule(Collective collective, const Objection& barred) {
  if (!barred) return;
  throw InvalidState(concat("on rank ", barred.rank(), ": ", name_of(collective),
                            " needs MPI, but ", thread_rule));
}

void AreaState::throw_closed(const char* operation) const {
  throw InvalidState(concat(operation, " needs an area that ", closed_by_, " has already freed"));
}

void AreaState::throw_no_rank(const char* operation, int peer, const Owner* buffer) const {
  throw InvalidArgument(concat(operation, " names rank ", peer, ", but the area has ranks 0 to ",
                               size - 1, buffer_note(buffer)));
}

}  // namespace transom::detail
