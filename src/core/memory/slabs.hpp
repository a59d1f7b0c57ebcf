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

/// A few large blocks of any memory, and the pieces carved from them. Not thread-safe.
class TRANSOM_EXPORT Slabs {
 public:
  using Id = std::uint64_t;  ///< Never 0, and never used again.
  using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

  struct Upstream {
    std::function<Memory(std::size_t)> allocate;  ///< Throws OutOfMemory.
    std::size_t granule;                          ///< What that aligns to, and pieces are made of.
    std::size_t unit;                             ///< What slabs are made of,
    std::size_t least_unit;                       ///< and where memory is short.
    std::size_t limit = SIZE_MAX;
  };

  struct Suballocation {
    Id slab = 0;
    std::size_t offset = 0;  ///< Of what was taken, which may begin before `address`.
    std::size_t bytes = 0;
    std::uintptr_t address = 0;
  };

  explicit Slabs(Upstream upstream) : upstream_(std::move(upstream)) {}

  /// A piece, if a slab has room.
  [[nodiscard]] std::optional<Suballocation> take(std::size_t bytes, std::size_t alignment);
  void release(const Suballocation& piece);

  /// Adds a slab with room for such a piece, and for more if memory allows. Throws OutOfMemory.
  void grow(std::size_t bytes, std::size_t alignment);

  /// Grows and takes. If there is no memory, it has `make_room` release pieces, and tries again.
  [[nodiscard]] Suballocation take_growing(std::size_t bytes, std::size_t alignment,
                                           const std::function<void()>& make_room);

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

  [[nodiscard]] std::size_t footprint(std::size_t bytes, std::size_t alignment) const noexcept;

  Upstream upstream_;
  std::map<Id, Slab> slabs_;
  Id last_id_ = 0;
};

}  // namespace transom::detail
