#pragma once

#include "mpi/area/check/memory_access.hpp"

#include <transom/export.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace transom::detail::checking {

/// The claims of one node's ranks, in memory that they share. It holds no pointer, and all calls
/// need its lock.
///
/// A claim stands for as long as nobody can know that its request is complete. So two that conflict
/// are a fault whatever else the program has done to order them.
class TRANSOM_EXPORT AccessTable {
 public:
  /// Names a claim, or a flag. 0 is none.
  using Id = std::uint32_t;

  /// A signal that follows some claims. They end once its target has waited for it.
  struct PendingSignal {
    Caller sender;
    Location counter;
    std::uint64_t least_count;  ///< That a wait must ask for to cover it.
    std::uint64_t sequence;     ///< Among those of its engine.
  };

  /// Builds one in `memory`, of which it is the head.
  static AccessTable& create(std::span<std::byte> memory);

  void lock() noexcept;
  void unlock() noexcept { is_locked_.store(false, std::memory_order_release); }

  /// A claim that still stands, and cannot be granted together with `wanted`. Those of the same
  /// engine count only if `with_own` says so.
  [[nodiscard]] const MemoryAccess* find_conflict(const MemoryAccess& wanted, bool with_own) const;

  /// Returns 0 if the table is full.
  [[nodiscard]] Id add(const MemoryAccess& access);
  void remove(Id access);
  [[nodiscard]] const MemoryAccess& at(Id access) const { return node(access).access; }

  /// Returns 0 if there are too many.
  [[nodiscard]] Id raise(const PendingSignal& signal);
  /// A signal orders its engine's later requests after the claims at its target, but frees no
  /// source.
  void follow(Id access, Id signal, bool is_at_target) {
    node(access).signal = signal;
    node(access).is_behind_signal = is_at_target;
  }
  void lower(Id signal) { signals_[signal - 1].state = SignalSlot::unused; }
  [[nodiscard]] bool is_seen(Id signal) const {
    return signals_[signal - 1].state == SignalSlot::seen;
  }

  /// A wait for `count` signals has returned.
  void see(const Location& counter, std::uint64_t count);

 private:
  /// Of a treap, ordered by the first byte, in which a node knows how far its subtree reaches.
  struct Node {
    MemoryAccess access;
    Location reach;
    std::array<Id, 2> children;
    Id signal;
    bool is_behind_signal;
  };

  struct SignalSlot {
    enum State : std::uint8_t { unused, raised, seen };
    State state = unused;
    PendingSignal signal{};
  };

  explicit AccessTable(Id capacity) noexcept : capacity_(capacity) {}

  [[nodiscard]] Node& node(Id id) const;
  [[nodiscard]] bool precedes(Id one, Id other) const;
  Id refresh(Id tree);
  [[nodiscard]] std::array<Id, 2> split(Id tree, Id by);
  [[nodiscard]] Id merge(Id low, Id high);
  [[nodiscard]] Id without(Id tree, Id doomed);
  [[nodiscard]] const MemoryAccess* search(Id tree, const MemoryAccess& wanted,
                                           bool with_own) const;

  std::atomic<bool> is_locked_ = false;
  Id capacity_;
  Id used_ = 0;
  Id first_free_ = 0;
  std::array<Id, 3>
      roots_{};  // by AccessMode, so that uses which never conflict are never compared
  std::array<SignalSlot, 1024> signals_{};
  std::size_t signals_used_ = 0;  // none after these has ever been
};

}  // namespace transom::detail::checking
