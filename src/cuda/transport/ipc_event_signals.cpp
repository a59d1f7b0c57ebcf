#include "cuda/transport/ipc_event_signals.hpp"

#include "mpi/comm/collectives.hpp"

#include <transom/area/detail/signal_words.hpp>

#include <algorithm>

namespace transom::detail::gpu {
namespace {

constexpr std::uint64_t posted_bit = std::uint64_t{1} << 63U;
constexpr std::uint64_t claimed_bit = std::uint64_t{1} << 62U;

std::uint64_t label_for(std::size_t node_rank, const SignalKey& key) {
  return posted_bit | (node_rank << SignalKey::bits | key.index) << SignalKey::bits | key.slot;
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

void IpcEventSignals::connect(IpcPairs& pairs) {
  using Handles = std::array<cudaIpcEventHandle_t, events>;
  const auto make = [&] {
    std::array<Event, events> shared;
    Handles own{};
    for (std::size_t i = 0; i < events; ++i) {
      shared[i] = make_event(cudaEventInterprocess);
      TRANSOM_CUDA(cudaIpcGetEventHandle, &own[i], shared[i].get());
    }
    events_[own_] = std::move(shared);
    return own;
  };
  const auto open = [&](std::size_t node_rank, const Handles& handles) {
    for (std::size_t i = 0; i < events; ++i) {
      cudaEvent_t event = nullptr;
      TRANSOM_CUDA(cudaIpcOpenEventHandle, &event, handles[i]);
      events_[node_rank][i] = {event, {env_.device}};
    }
  };
  const std::vector<bool> works = pairs.share(make, open, IpcPairs::Failure::ends_the_pair);
  for (std::size_t node_rank = 0; node_rank < works.size(); ++node_rank) {
    if (!works[node_rank] && node_rank != own_) events_[node_rank] = {};
  }
}

void IpcEventSignals::disconnect() {
  for (std::size_t node_rank = 0; node_rank < events_.size(); ++node_rank) {
    if (node_rank != own_) events_[node_rank] = {};
  }
}

bool IpcEventSignals::try_signal(StreamContext& stream, const SignalState& signal, int rank) {
  const std::scoped_lock lock(mutex_);
  const auto index = free_slot();
  if (!index) return false;
  TRANSOM_CUDA(cudaEventRecord, events_[own_][*index].get(), stream.handle());
  counters_[*index] = counter_of(signal, rank);
  next_ = *index + 1;

  const std::size_t target = env_.team.node_rank_of(rank).value();
  EventTable::Slot& slot = tables_[own_]->slots[*index];
  slot.order = tables_[target]->announced++;
  slot.label = label_for(target, signal.key);
  ++tables_[target]->labelled;
  return true;
}

/// Slots are used round robin, so the search begins at the oldest.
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
  if ((seen & posted_bit) == 0 || !has_happened(events_[own_][slot].get()) ||
      !label.compare_exchange_strong(seen, 0)) {
    return false;
  }
  increment(counters_[slot]);
  return true;
}

bool IpcEventSignals::try_wait(StreamContext& stream, SignalState& signal, Wait& wait) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t retired = value_of(counter_of(signal, env_.team.rank()));
  if (retired >= wait.wanted) return true;

  const std::uint64_t label = label_for(own_, signal.key);
  const std::uint64_t labelled = tables_[own_]->labelled;
  posted_.clear();
  if (retired + signal.consumed < wait.wanted &&
      std::exchange(wait.labelled, labelled) != labelled) {
    find_posted(label);
  }
  const std::uint64_t before = signal.consumed;
  for (const PostedEvent& posted : posted_) {
    if (retired + signal.consumed < wait.wanted && try_take(stream, posted, label))
      ++signal.consumed;
  }
  wait.had = retired + signal.consumed;
  if (signal.consumed == before && wait.had < wait.wanted) return false;

  // Events that another engine has consumed cannot be waited for again, but its stream can.
  if (signal.consumer != nullptr && signal.consumer != &stream) {
    signal.consumer->events().make_wait(stream.handle(), signal.consumed_at);
  }
  if (signal.consumed != before && !signal.has_one_waiter) {
    signal.consumer = &stream;
    signal.consumed_at = stream.record();
  }
  return wait.had >= wait.wanted;
}

std::uint64_t IpcEventSignals::note_wait(SignalState& signal, std::uint64_t count, Count kind) {
  const std::scoped_lock lock(mutex_);
  if (kind == Count::further) count += signal.awaited;
  signal.awaited = std::max(signal.awaited, count);
  return count;
}

void IpcEventSignals::find_posted(std::uint64_t label) {
  for (std::size_t node_rank = 0; node_rank < tables_.size(); ++node_rank) {
    for (std::size_t i = 0; i < events && events_[node_rank][0]; ++i) {
      const EventTable::Slot& slot = tables_[node_rank]->slots[i];
      if (slot.label == label) posted_.push_back({slot.order, node_rank, i});
    }
  }
  std::ranges::sort(posted_, {}, &PostedEvent::order);
}

bool IpcEventSignals::try_take(StreamContext& stream, const PostedEvent& posted,
                               std::uint64_t label) {
  auto& shown = tables_[posted.node_rank]->slots[posted.slot].label;
  if (!shown.compare_exchange_strong(label, claimed_bit)) return false;
  TRANSOM_CUDA(cudaStreamWaitEvent, stream.handle(), events_[posted.node_rank][posted.slot].get(),
               0);
  shown = 0;
  return true;
}

void IpcEventSignals::cancel(std::size_t block_slot) {
  const std::scoped_lock lock(mutex_);
  for (EventTable::Slot& slot : tables_[own_]->slots) {
    const std::uint64_t label = slot.label;
    if ((label & posted_bit) != 0 && block_slot_of(label) == block_slot) slot.label = 0;
  }
}

}  // namespace transom::detail::gpu
