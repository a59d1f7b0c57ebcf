#pragma once

#include "mpi/area/check/memory_access.hpp"

#include <transom/export.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::detail::checking {

/// The memory accesses of the unfinished requests of one node's ranks, in memory that they share.
/// The table holds no pointers, and all calls need its lock.
///
/// An access is pending for as long as nobody can know that its request is complete. So two pending
/// accesses that conflict are a race, whatever else the program has done to order them.
class TRANSOM_EXPORT AccessTable {
 public:
  /// Names an access or a signal. 0 is none.
  using Id = std::uint32_t;

  /// A signal that was sent after some accesses. They end once the target has waited for it.
  struct PendingSignal {
    Caller sender;
    Location counter;
    std::uint64_t least_count;  ///< A wait for at least this count has seen the signal.
    std::uint64_t sequence;     ///< Orders the signals of one engine.
  };

  /// Builds a table at the start of `memory`. The rest of that holds the nodes.
  static AccessTable& create(std::span<std::byte> memory);

  void lock() noexcept;
  void unlock() noexcept { is_locked_.store(false, std::memory_order_release); }

  /// A pending access that conflicts with `wanted`, or null. The accesses of the same engine count
  /// only if `with_own` is set.
  [[nodiscard]] const MemoryAccess* find_conflict(const MemoryAccess& wanted, bool with_own) const;

  /// Returns 0 if the table is full.
  [[nodiscard]] Id add(const MemoryAccess& access);
  void remove(Id access);
  [[nodiscard]] const MemoryAccess& at(Id access) const { return node(access).access; }

  /// Returns 0 if too many signals are pending.
  [[nodiscard]] Id add_signal(const PendingSignal& signal);

  /// Ends `access` once `signal` is seen. If the access is at the signal's target, the engine's
  /// later requests are also ordered after it. A signal does not free a source for its own engine.
  void link_to_signal(Id access, Id signal, bool is_at_target) {
    node(access).signal = signal;
    node(access).is_behind_signal = is_at_target;
  }
  void remove_signal(Id signal) { signals_[signal - 1].state = SignalSlot::unused; }
  [[nodiscard]] bool is_seen(Id signal) const {
    return signals_[signal - 1].state == SignalSlot::seen;
  }

  /// Records that a wait for `count` signals on `counter` has returned.
  void mark_seen(const Location& counter, std::uint64_t count);

 private:
  /// Encloses the bytes of some accesses, whatever their windows.
  ///
  /// The columns of a matrix all span nearly the same offsets. To tell them apart, accesses of one
  /// period are also enclosed in a range of columns, which are offsets modulo that period.
  struct Hull {
    [[nodiscard]] static Hull of(const MemoryAccess& access);
    void include(const Hull& other);

    std::uint64_t low;
    std::uint64_t high;
    std::uint64_t period;  // 0 unless they all have the same
    std::uint64_t first_column;
    std::uint64_t end_column;  // beyond `period` if they wrap around
  };

  /// A node of a treap, ordered by window, period, column and offset.
  struct Node {
    Hull subtree;
    std::array<Id, 2> children;
    Id signal;
    bool is_behind_signal;
    MemoryAccess access;
  };

  class Query;

  struct SignalSlot {
    enum State : std::uint8_t { unused, pending, seen };
    State state = unused;
    PendingSignal signal{};
  };

  explicit AccessTable(Id capacity) noexcept : capacity_(capacity) {}

  [[nodiscard]] Node& node(Id id) const;
  [[nodiscard]] bool precedes(Id one, Id other) const;
  Id refresh(Id tree);
  [[nodiscard]] std::array<Id, 2> split(Id tree, Id by);
  [[nodiscard]] Id merge(Id low, Id high);
  [[nodiscard]] Id with(Id tree, Id added);
  [[nodiscard]] Id without(Id tree, Id removed);
  [[nodiscard]] const MemoryAccess* search(Id tree, Query& query) const;

  std::atomic<bool> is_locked_ = false;
  Id capacity_;
  Id used_ = 0;
  Id first_free_ = 0;
  std::array<Id, 3> roots_{};  // by AccessMode, so that reads are never compared with reads
  std::array<SignalSlot, 1024> signals_{};
  std::size_t signals_used_ = 0;  // the later slots have never been used
};

}  // namespace transom::detail::checking
