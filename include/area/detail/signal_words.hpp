#pragma once

#include <transom/area/detail/allocation.hpp>
#include <transom/area/detail/doorbell.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace transom::detail {

/// A signal on one rank. Its value is the sum of two words, because additions by processors and by
/// MPI are not atomic with each other. It fills two cache lines, as processors fetch them in pairs.
struct alignas(128) SignalWords {
  std::uint64_t by_processor;
  std::uint64_t by_mpi;
  /// In the other line, which nobody polls. MPI's additions do not ring it.
  alignas(64) Doorbell bell;
};

/// Adds 1 to the SignalWords at `counter`, with release ordering, and wakes its waiters.
inline void increment(std::uintptr_t counter) noexcept {
  SignalWords& words = *to_pointer<SignalWords>(counter);
  std::atomic_ref(words.by_processor).fetch_add(1);
  words.bell.ring();
}

[[nodiscard]] inline Doorbell* bell_of(std::uintptr_t counter) noexcept {
  return &to_pointer<SignalWords>(counter)->bell;
}

[[nodiscard]] inline std::uint64_t value_of(std::uintptr_t counter) noexcept {
  SignalWords& words = *to_pointer<SignalWords>(counter);
  return std::atomic_ref(words.by_processor).load(std::memory_order_acquire) +
         std::atomic_ref(words.by_mpi).load(std::memory_order_acquire);
}

/// One of an allocation's counters.
struct SignalRef {
  std::shared_ptr<const Allocation> counters;
  std::size_t index = 0;

  [[nodiscard]] GlobalPtr ptr(int rank) const {
    GlobalPtr counter = counters->ptr(rank);
    counter.address += index * sizeof(SignalWords);
    return counter;
  }
};

}  // namespace transom::detail
