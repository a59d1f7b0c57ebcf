#pragma once

#include "core/range_allocator.hpp"
#include "cuda/runtime.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

namespace transom::detail::gpu {

/// A few large `cudaMalloc` blocks of the current device, and the pieces carved from them. They are
/// multiples of 2 MiB, which CUDA IPC shares whole. Not thread-safe.
class Slabs {
 public:
  using Id = std::uint64_t;  ///< Never 0, and never used again.

  struct Piece {
    Id slab = 0;
    std::size_t offset = 0;  ///< Of what was taken, which may begin before `address`.
    std::size_t bytes = 0;
    std::uintptr_t address = 0;
  };

  /// A piece, if a slab has room.
  [[nodiscard]] std::optional<Piece> take(std::size_t bytes, std::size_t alignment);
  void release(const Piece& piece);

  /// Adds a slab with room for such a piece, and for more if memory allows. Throws OutOfMemory.
  void grow(std::size_t bytes, std::size_t alignment);

  /// The first slab after `id` that holds no piece, or 0.
  [[nodiscard]] Id next_empty(Id id) const;
  void free_empty();

  /// Gives up all slabs without freeing them.
  void leak() noexcept;

  [[nodiscard]] std::byte* base(Id id) const { return slabs_.at(id).memory.get(); }
  [[nodiscard]] std::size_t count() const noexcept { return slabs_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  struct Slab {
    Memory memory;
    std::size_t bytes;
    RangeAllocator free;
    std::size_t pieces = 0;
  };

  std::map<Id, Slab> slabs_;
  Id last_id_ = 0;
};

}  // namespace transom::detail::gpu
