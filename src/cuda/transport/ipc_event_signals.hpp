#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/memory/ipc_pairs.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/stream_context.hpp"

#include <transom/dma/detail/device_signal.hpp>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::gpu {

/// Carries signals between the streams of one node, by IPC events and shared memory. Thread-safe.
///
/// Each rank has a fixed set of events, each with a label in shared memory. A sender records a free
/// event, and labels it with a target and a signal. The target claims the label, makes its stream
/// wait for the event, and clears the label: only then may the event be recorded again. A sender
/// that runs out retires events that have happened, and increments the signal's SignalWords
/// instead. So a sender never needs its target to call the library.
class IpcEventSignals {
 public:
  static constexpr std::size_t events = 64;

  /// One rank's part of the shared memory. All-zero bytes are a valid table.
  struct EventTable {
    struct Slot {
      std::atomic<std::uint64_t> label;
      std::atomic<std::uint64_t> order;  ///< Among all signals to its target.
    };

    alignas(128) std::atomic<std::uint64_t> announced;  ///< Counts signals to this rank.
    std::atomic<std::uint64_t> labelled;                ///< Counts those that are labelled.
    alignas(128) std::array<Slot, events> slots;
  };

  /// The state of one wait.
  struct Wait {
    std::uint64_t wanted;
    std::uint64_t had = 0;
    std::uint64_t labelled = UINT64_MAX;  ///< The table's count at the last search.
  };

  /// Until `connect`, it can signal only this rank. `tables` holds an EventTable on each rank.
  IpcEventSignals(DeviceEnv& env, std::shared_ptr<const Allocation> tables);

  /// Collective. Opens the events of the ranks that this one is paired with.
  void connect(IpcPairs& pairs);

  [[nodiscard]] bool reaches(int rank) const {
    const auto node_rank = env_.team.node_rank_of(rank);
    return node_rank && events_[*node_rank].front() != nullptr;
  }

  /// Closes the other ranks' events, which must happen before those ranks destroy them.
  void disconnect();

  /// Signals `rank` after all work now in the stream. Returns false if no event is free yet.
  [[nodiscard]] bool try_signal(StreamContext& stream, const SignalState& signal, int rank);

  /// Makes the stream wait for the posted signals, up to `wanted`. Returns whether it had enough.
  [[nodiscard]] bool try_wait(StreamContext& stream, SignalState& signal, Wait& wait);

  /// Returns the total that a wait is for, and notes it for later waits for further signals.
  std::uint64_t note_wait(SignalState& signal, std::uint64_t count, Count kind);

  /// Frees the events that are labelled for a set of signals which every rank has freed.
  void cancel(std::size_t block_slot);

 private:
  struct PostedEvent {
    std::uint64_t order;
    std::size_t node_rank;
    std::size_t slot;
  };

  [[nodiscard]] std::optional<std::size_t> free_slot();
  [[nodiscard]] bool try_retire(std::size_t slot);
  void find_posted(std::uint64_t label);
  [[nodiscard]] bool try_take(StreamContext& stream, const PostedEvent& posted,
                              std::uint64_t label);

  DeviceEnv& env_;
  std::shared_ptr<const Allocation> memory_;
  std::vector<EventTable*> tables_;                // by node rank
  std::vector<std::array<Event, events>> events_;  // by node rank; null where not connected
  std::size_t own_;

  std::mutex mutex_;
  std::array<std::uintptr_t, events> counters_{};  // of the signal that each event stands for
  std::size_t next_ = 0;
  std::vector<PostedEvent> posted_;
};

}  // namespace transom::detail::gpu
