#pragma once

#include "sim/machine.hpp"

#include <bit>
#include <cstring>

/// The body of a function of the runtime, which gets the Machine as `machine`.
#define SIMULATE(...)                              \
  return ::transom::sim::Machine::instance().call( \
      __func__, [&]([[maybe_unused]] ::transom::sim::Machine & machine) __VA_ARGS__)

/// The same for one that works after a fault too, and lets nothing run.
#define SIMULATE_ALWAYS(...)                                                         \
  return ::transom::sim::Machine::instance().call(                                   \
      __func__, [&]([[maybe_unused]] ::transom::sim::Machine & machine) __VA_ARGS__, \
      ::transom::sim::Machine::Needs::nothing)

namespace transom::sim {

[[nodiscard]] inline std::uintptr_t number_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

template <class Handle>
void write_handle(Handle& handle, const IpcHandle& ipc) {
  static_assert(sizeof ipc <= sizeof handle);
  std::memcpy(&handle, &ipc, sizeof ipc);
}

template <class Handle>
[[nodiscard]] IpcHandle read_handle(const Handle& handle) {
  IpcHandle ipc{};
  std::memcpy(&ipc, &handle, sizeof ipc);
  return ipc;
}

}  // namespace transom::sim
