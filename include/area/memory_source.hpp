#pragma once

#include <cstddef>

namespace transom {

/// Where the memory of a local Area comes from. Implement it to make a new kind of area.
/// It lives until its area and all its buffers have gone, and any thread may call it.
class MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  /// At least one byte, aligned to a power of two from 64 on. Throws OutOfMemory if it cannot be
  /// had.
  [[nodiscard]] virtual std::byte* acquire(std::size_t bytes, std::size_t alignment) = 0;

  /// Takes back what `acquire` returned for the same arguments.
  virtual void release(std::byte* memory, std::size_t bytes, std::size_t alignment) noexcept = 0;

  /// Whether the memory is out of reach of the host's loads and stores.
  [[nodiscard]] virtual bool is_on_device() const noexcept { return false; }
};

}  // namespace transom
