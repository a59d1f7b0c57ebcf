#pragma once

#include "core/memory/range_allocator.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

namespace transom::detail {

/// Suballocates pieces from a few large blocks (slabs) of any memory. Not thread-safe.
class TRANSOM_EXPORT Slabs {
 public:
  using Id = std::uint64_t;  ///< Never 0, and never used again.
  using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

  struct Upstream {
    std::function<Memory(std::size_t)> allocate;  ///< Throws OutOfMemory.
    std::size_t granule;     ///< The alignment of a slab. Pieces are multiples of it.
    std::size_t unit;        ///< Slabs are multiples of this size.
    std::size_t least_unit;  ///< Replaces `unit` when memory is short.
    std::size_t limit = SIZE_MAX;
  };

  struct Suballocation {
    Id slab = 0;
    std::size_t offset = 0;  ///< The start of the range in the slab, before any alignment padding.
    std::size_t bytes = 0;
    std::uintptr_t address = 0;
  };

  explicit Slabs(Upstream upstream) : upstream_(std::move(upstream)) {}

  /// Allocates a piece, if an existing slab has room.
  [[nodiscard]] std::optional<Suballocation> take(std::size_t bytes, std::size_t alignment);
  void release(const Suballocation& piece);

  /// Adds a slab with room for such a piece, and for more if memory allows. Throws OutOfMemory.
  void grow(std::size_t bytes, std::size_t alignment);

  /// Adds a slab and allocates a piece. If memory is short, it calls `make_room`, which should
  /// release pieces, and tries again.
  [[nodiscard]] Suballocation take_growing(std::size_t bytes, std::size_t alignment,
                                           const std::function<void()>& make_room);

  /// The first slab after `id` that holds no piece, or 0.
  [[nodiscard]] Id next_empty(Id id) const;
  void free_empty();

  /// Forgets all slabs without freeing them.
  void leak() noexcept;

  /// Keeps a slab's memory from being freed for as long as the result lives.
  [[nodiscard]] std::shared_ptr<const void> retain(Id id) const { return slabs_.at(id).memory; }

  [[nodiscard]] std::byte* base(Id id) const { return slabs_.at(id).memory.get(); }
  [[nodiscard]] std::size_t count() const noexcept { return slabs_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  struct Slab {
    std::shared_ptr<std::byte> memory;
    std::size_t bytes;
    RangeAllocator free;
    std::size_t pieces = 0;
  };

  [[nodiscard]] std::size_t footprint(std::size_t bytes, std::size_t alignment) const noexcept;

  Upstream upstream_;
  std::map<Id, Slab> slabs_;
  Id last_id_ = 0;
};

}  // namespace transom::detail
