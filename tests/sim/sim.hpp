/// \file
/// A CPU stand-in for the calls of the CUDA runtime and of NCCL that Transom and its tests use. It
/// is stricter than a GPU, and shows logic: never speed, or memory ordering. This is how tests
/// steer it.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace transom::sim {

enum class Schedule : std::uint8_t {
  eager,  ///< Work runs as soon as it can.
  late,   ///< Only once something asks for it, and then only what that depends on.
  random
};

struct Settings {
  Schedule schedule = Schedule::random;
  bool one_queue = false;  ///< Whether all streams run in the order of enqueueing.
  unsigned seed = 0;
  std::chrono::milliseconds patience{60'000};  ///< Until a wait is reported as a deadlock.
  bool has_peer_atomics = true;                ///< Between two devices.
};

[[nodiscard]] Settings settings();
void configure(const Settings& settings);

/// How often a function of the runtime or the driver has been called.
[[nodiscard]] std::size_t calls(std::string_view function);

/// How often a call has waited for the device, or may have, whether or not its name says so.
[[nodiscard]] std::size_t host_waits();

/// How many kernels have been enqueued and have not ended.
[[nodiscard]] std::size_t queued_kernels();

/// How many calls would have made a context on a device, had it none.
[[nodiscard]] std::size_t context_uses(int device);

/// Makes a later call of `function` fail, after `skipped` more have succeeded.
void fail_call(std::string_view function, cudaError_t error, std::size_t skipped = 0);

/// As after a kernel's fault: every call fails from now on, and no other's memory stays mapped.
void lose_context();

/// While it is broken, a group that runs gets stuck, and its communicator reports an error.
void break_nccl_network(bool is_broken);

/// What has been created and not destroyed.
[[nodiscard]] std::vector<std::string> leaks();

/// After a fault, or where a test means to leak.
void forgive_leaks();

/// The host's way to device memory, as a CUDA-aware MPI has one. Other addresses are unchanged.
/// It takes no lock that a CUDA call holds.
[[nodiscard]] void* alias_of(const void* address);

/// A broken rule ends the process, unless one of these lives to collect it.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// All reports since the last call, a line for each.
  [[nodiscard]] std::string take();

 private:
  std::string reports_;
};

}  // namespace transom::sim
