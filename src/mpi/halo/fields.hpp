/// \file
/// The arrays of one exchange. One cell of them all is a row of bytes, which rounds may cut up.
#pragma once

#include "mpi/halo/schedule.hpp"

#include <transom/dma/halo.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace transom::detail::halo {

using Strides = InMemoryOrder<std::ptrdiff_t>;  ///< In bytes.

struct Field {
  Region region;
  const ElementType* type;
  Strides strides;
  std::size_t run;     ///< Adjacent bytes of a cell.
  std::size_t levels;  ///< How many such runs a cell has,
  std::ptrdiff_t level_stride;
  std::size_t offset;  ///< and where in the row they begin.
};

/// A range of that row.
struct Slice {
  std::size_t first;
  std::size_t bytes;

  /// What it has of another, counted from its own beginning.
  [[nodiscard]] Slice part_of(const Slice& other) const noexcept {
    const std::size_t begin = std::clamp(other.first, first, first + bytes);
    return {begin - first, std::clamp(other.first + other.bytes, begin, first + bytes) - begin};
  }
};

/// The bytes of one run that lie in a slice, for all cells of a field.
struct Strip {
  const Field& field;
  std::uintptr_t address;
  std::size_t bytes;
  std::size_t offset;  ///< In the slice,
  Slice of_field;      ///< as are all the field's strips together.

  [[nodiscard]] std::uintptr_t at(const Cell& cell) const noexcept {
    std::uintptr_t found = address;
    for (std::size_t i = 0; i < cell.size(); ++i) found = advance(found, cell[i], field.strides[i]);
    return found;
  }
};

/// What neighbours compare, to find out that their fields differ.
struct Signature {
  std::uint64_t cell_bytes = 0;
  std::uint32_t fields = 0;
  std::uint32_t hash = 0;

  bool operator==(const Signature&) const = default;
};

/// What each message begins with.
struct Header {
  Signature signature;
  TypeName types;  ///< Of all fields, for the error if the signatures differ.
};

class Fields {
 public:
  /// More take memory from the heap, once.
  static constexpr std::size_t usually_enough = 64;

  /// In the row, a field is aligned as its elements could be, but to no more than `alignment`.
  Fields(const Schedule& schedule, int rank, std::size_t alignment);

  /// Throws InvalidArgument if one does not fit the schedule.
  void assign(std::span<const HaloField> given);

  [[nodiscard]] std::span<const Field> all() const noexcept { return fields_; }
  [[nodiscard]] const Header& header() const noexcept { return header_; }
  [[nodiscard]] Slice whole() const noexcept { return {0, row_bytes_}; }

  /// How many slices of `room` the row makes, and one of them.
  [[nodiscard]] std::size_t rounds(std::size_t room) const noexcept {
    return std::max<std::size_t>((row_bytes_ + room - 1) / room, 1);
  }
  [[nodiscard]] Slice slice(std::size_t round, std::size_t room) const noexcept {
    return {round * room, std::min(room, row_bytes_ - round * room)};
  }

  template <class Visit>
  void for_each_strip(const Slice& slice, Visit visit) const {
    for (const Field& field : fields_) {
      const Slice of_field = slice.part_of({field.offset, field.levels * field.run});
      for (std::size_t level = 0; level < field.levels; ++level) {
        const std::size_t begin = field.offset + level * field.run;
        const Slice part = slice.part_of({begin, field.run});
        if (part.bytes == 0) continue;
        const std::uintptr_t run = advance(field.region.place.address, level, field.level_stride);
        visit(Strip{field, run + (slice.first + part.first - begin), part.bytes, part.first,
                    of_field});
      }
    }
  }

 private:
  [[nodiscard]] Field describe(const Region& region, const ElementType* type) const;
  [[noreturn]] void refuse(const Region& region, const std::string& why) const;

  const Schedule& schedule_;
  int rank_;
  std::size_t alignment_;
  std::size_t cells_;
  std::vector<Field> fields_;
  Header header_;
  std::size_t row_bytes_ = 0;
};

}  // namespace transom::detail::halo
