#pragma once

#include <transom/export.hpp>

#include <cstddef>

namespace transom {

/// Where the memory of a local Area comes from. Implement it to make a new kind of area. It lives
/// until its area and all its buffers are destroyed, and any thread may call it.
class TRANSOM_EXPORT MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  /// Allocates memory, or throws OutOfMemory. `bytes` is at least 1, and `alignment` is a power of
  /// two of at least 64.
  [[nodiscard]] virtual std::byte* acquire(std::size_t bytes, std::size_t alignment) = 0;

  /// Frees what `acquire` returned for the same arguments.
  virtual void release(std::byte* memory, std::size_t bytes, std::size_t alignment) noexcept = 0;

  /// Whether the memory is out of reach of the host's loads and stores.
  [[nodiscard]] virtual bool is_on_device() const noexcept { return false; }
};

}  // namespace transom
