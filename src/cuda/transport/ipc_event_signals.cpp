#include "cuda/transport/ipc_event_signals.hpp"

#include "mpi/comm/collectives.hpp"

#include <transom/area/detail/signal_words.hpp>

#include <algorithm>

namespace transom::detail::gpu {
namespace {

constexpr std::uint64_t offered = std::uint64_t{1} << 63U;
constexpr std::uint64_t claimed = std::uint64_t{1} << 62U;

std::uint64_t label_for(std::size_t neighbour, const SignalKey& key) {
  return offered | (neighbour << SignalKey::bits | key.index) << SignalKey::bits | key.slot;
}

std::size_t block_slot_of(std::uint64_t label) { return label % (1U << SignalKey::bits); }

std::uintptr_t counter_of(const SignalState& signal, int rank) {
  return signal.counters->mapped(rank) + signal.key.index * sizeof(SignalWords);
}

}  // namespace

IpcEventSignals::IpcEventSignals(DeviceEnv& env, std::shared_ptr<const Allocation> tables)
    : env_(env),
      memory_(std::move(tables)),
      events_(env.team.node_ranks().size()),
      own_(env.team.node_rank()) {
  for (const int rank : env.team.node_ranks()) {
    tables_.push_back(to_pointer<EventTable>(memory_->mapped(rank)));
  }
  all_or_none(env.team, [&] { std::ranges::generate(events_[own_], [] { return make_event(); }); });
}

void IpcEventSignals::connect() {
  const Team& team = env_.team;
  std::array<Event, events> shared;
  std::array<cudaIpcEventHandle_t, events> own{};
  all_or_none(team, [&] {
    for (std::size_t i = 0; i < events && tables_.size() > 1; ++i) {
      shared[i] = make_event(cudaEventInterprocess);
      TRANSOM_CUDA(cudaIpcGetEventHandle, &own[i], shared[i].get());
    }
  });
  if (tables_.size() > 1) events_[own_] = std::move(shared);

  const auto handles = gather_on_node(team, own);
  all_or_none(team, [&] {
    for (std::size_t neighbour = 0; neighbour < handles.size(); ++neighbour) {
      for (std::size_t i = 0; i < events && neighbour != own_; ++i) {
        cudaEvent_t event = nullptr;
        TRANSOM_CUDA(cudaIpcOpenEventHandle, &event, handles[neighbour][i]);
        events_[neighbour][i] = {event, {env_.device}};
      }
    }
  });
}

void IpcEventSignals::disconnect() {
  for (std::size_t neighbour = 0; neighbour < events_.size(); ++neighbour) {
    if (neighbour != own_) events_[neighbour] = {};
  }
}

bool IpcEventSignals::try_signal(StreamContext& queue, const SignalState& signal, int rank) {
  const std::scoped_lock lock(mutex_);
  const auto index = free_slot();
  if (!index) return false;
  TRANSOM_CUDA(cudaEventRecord, events_[own_][*index].get(), queue.stream());
  counters_[*index] = counter_of(signal, rank);
  next_ = *index + 1;

  const std::size_t target = env_.team.node_rank_of(rank).value();
  EventTable::Slot& slot = tables_[own_]->slots[*index];
  slot.order = tables_[target]->announced++;
  slot.label = label_for(target, signal.key);
  ++tables_[target]->labelled;
  return true;
}

/// In turn, so that the search begins at the oldest.
std::optional<std::size_t> IpcEventSignals::free_slot() {
  for (std::size_t i = next_; i < next_ + events; ++i) {
    if (tables_[own_]->slots[i % events].label == 0) return i % events;
  }
  for (std::size_t i = next_; i < next_ + events; ++i) {
    if (try_retire(i % events)) return i % events;
  }
  return std::nullopt;
}

bool IpcEventSignals::try_retire(std::size_t slot) {
  auto& label = tables_[own_]->slots[slot].label;
  std::uint64_t seen = label;
  if ((seen & offered) == 0 || !has_happened(events_[own_][slot].get()) ||
      !label.compare_exchange_strong(seen, 0)) {
    return false;
  }
  increment(counters_[slot]);
  return true;
}

bool IpcEventSignals::try_wait(StreamContext& queue, SignalState& signal, Wait& wait) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t landed = value_of(counter_of(signal, env_.team.rank()));
  if (landed >= wait.wanted) return true;

  const std::uint64_t label = label_for(own_, signal.key);
  const std::uint64_t labelled = tables_[own_]->labelled;
  posted_.clear();
  if (landed + signal.taken < wait.wanted && std::exchange(wait.labelled, labelled) != labelled) {
    find_posted(label);
  }
  const std::uint64_t before = signal.taken;
  for (const PostedEvent& posted : posted_) {
    if (landed + signal.taken < wait.wanted && try_take(queue, posted, label)) ++signal.taken;
  }
  wait.had = landed + signal.taken;
  if (signal.taken == before && wait.had < wait.wanted) return false;

  // What another engine has taken can no longer be waited for, but that engine's stream can.
  if (signal.taker != nullptr && signal.taker != &queue) {
    signal.taker->events().make_wait(queue.stream(), signal.taken_by);
  }
  if (signal.taken != before) {
    signal.taker = &queue;
    signal.taken_by = queue.record();
  }
  return wait.had >= wait.wanted;
}

void IpcEventSignals::find_posted(std::uint64_t label) {
  for (std::size_t neighbour = 0; neighbour < tables_.size(); ++neighbour) {
    for (std::size_t i = 0; i < events && events_[neighbour][0]; ++i) {
      const EventTable::Slot& slot = tables_[neighbour]->slots[i];
      if (slot.label == label) posted_.push_back({slot.order, neighbour, i});
    }
  }
  std::ranges::sort(posted_, {}, &PostedEvent::order);
}

bool IpcEventSignals::try_take(StreamContext& queue, const PostedEvent& posted,
                               std::uint64_t label) {
  auto& shown = tables_[posted.neighbour]->slots[posted.slot].label;
  if (!shown.compare_exchange_strong(label, claimed)) return false;
  TRANSOM_CUDA(cudaStreamWaitEvent, queue.stream(), events_[posted.neighbour][posted.slot].get(),
               0);
  shown = 0;
  return true;
}

void IpcEventSignals::cancel(std::size_t block_slot) {
  const std::scoped_lock lock(mutex_);
  for (EventTable::Slot& slot : tables_[own_]->slots) {
    const std::uint64_t label = slot.label;
    if ((label & offered) != 0 && block_slot_of(label) == block_slot) slot.label = 0;
  }
}

}  // namespace transom::detail::gpu
