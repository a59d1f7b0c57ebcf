#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/stream/device_env.hpp"
#include "cuda/stream/stream_context.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace transom::detail::gpu {

/// Signals between the streams of one node, by events and shared memory. Any thread may call it.
///
/// Each rank has a fixed set of events, each with a label that all can see. A sender records a free
/// event, and labels it with a rank and a signal. That rank claims the label, makes its stream wait
/// for the event, and clears the label: only then may the event be recorded again. A sender that
/// runs out takes back events that have happened, and adds to the signal's SignalWords for them. So
/// it never needs its target to call the library.
class IpcEventSignals {
 public:
  static constexpr std::size_t events = 64;

  /// One rank's part of the shared memory. All-zero bytes are a valid one.
  struct EventTable {
    struct Slot {
      std::atomic<std::uint64_t> label;
      std::atomic<std::uint64_t> order;  ///< Among all signals to its target.
    };

    alignas(128) std::atomic<std::uint64_t> announced;  ///< Signals to this rank, before labelling,
    std::atomic<std::uint64_t> labelled;                ///< and after.
    alignas(128) std::array<Slot, events> slots;
  };

  /// How far one wait has come.
  struct Wait {
    std::uint64_t wanted;
    std::uint64_t had = 0;
    std::uint64_t labelled = UINT64_MAX;  ///< When it last looked.
  };

  /// At first it reaches only this rank. `tables` is a EventTable on each rank.
  IpcEventSignals(DeviceEnv& env, std::shared_ptr<const Allocation> tables);

  /// Collective. Has all ranks open their neighbours' events. Throws on every rank if any cannot.
  void connect();

  /// Closes the neighbours' events, which must come before they destroy them.
  void disconnect();

  /// Signals `rank` after all that is in the queue now. False if no event is free yet.
  [[nodiscard]] bool try_signal(StreamContext& stream, const SignalState& signal, int rank);

  /// Makes the queue follow as many signals as are here, up to those wanted. True if that was all.
  [[nodiscard]] bool try_wait(StreamContext& stream, SignalState& signal, Wait& wait);

  /// Takes back the events for signals that every rank has dropped.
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
  std::vector<EventTable*> tables_;                // by neighbour
  std::vector<std::array<Event, events>> events_;  // by neighbour; null where not connected
  std::size_t own_;

  std::mutex mutex_;
  std::array<std::uintptr_t, events> counters_{};  // of the signal that each event stands for
  std::size_t next_ = 0;
  std::vector<PostedEvent> posted_;
};

}  // namespace transom::detail::gpu
