/// \file
/// What simulated processes see of each other: memory files, opened through /proc.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

namespace transom::sim {

/// The state of one process that others read and write.
struct Control {
  struct Stream {
    std::atomic<std::uint64_t> done;    ///< Operations.
    std::atomic<std::uint64_t> wanted;  ///< How many of them something is waiting for.
  };

  /// An event or a device block.
  struct Export {
    std::atomic<std::uint32_t> generation;  ///< Goes up when it is destroyed.
    std::atomic<int> importers;
    std::atomic<std::uint64_t> point;  ///< Of an event's latest record.
  };

  pid_t process;
  std::atomic<bool> is_hurried;  ///< A kernel is spinning, perhaps for any of this process's work.
  std::array<Stream, 1024> streams;
  std::array<Export, 32768> exports;
};

/// A place in a stream of any process. A default-constructed one has been reached.
struct Point {
  [[nodiscard]] bool is_reached() const { return count == 0 || state().done >= count; }

  /// Asks its process to get there. Returns whether that is news.
  bool demand() const {  // NOLINT(modernize-use-nodiscard)
    if (is_reached()) return false;
    std::uint64_t before = state().wanted;
    while (before < count && !state().wanted.compare_exchange_weak(before, count)) {
    }
    return before < count;
  }

  [[nodiscard]] Control::Stream& state() const { return owner->streams.at(stream); }
  [[nodiscard]] std::uint64_t packed() const { return count * 1024 + stream; }
  static Point unpack(Control* owner, std::uint64_t bits) {
    return {owner, bits % 1024, bits / 1024};
  }

  Control* owner = nullptr;
  std::size_t stream = 0;
  std::uint64_t count = 0;
};

/// What is inside an IPC handle.
struct IpcHandle {
  std::size_t host;
  pid_t process;
  int control_file;
  std::uint32_t index;
  std::uint32_t generation;
  int memory_file;
  int device;
  std::size_t bytes;
};

[[nodiscard]] std::size_t host_id();

/// These end the process if the system refuses.
[[nodiscard]] int make_file(std::size_t bytes);
[[nodiscard]] std::byte* map_file(int file, std::size_t bytes);
[[nodiscard]] std::byte* map_peer_file(pid_t process, int file, std::size_t bytes);

/// Addresses that nothing may touch. They are never given back, so none is ever used twice.
[[nodiscard]] std::byte* reserve_addresses(std::size_t bytes);

}  // namespace transom::sim
