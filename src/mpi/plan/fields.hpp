/// \file
/// The arrays of one run of a plan. A row is the bytes of one cell of all of them.
#pragma once

#include "mpi/plan/pattern.hpp"

#include <transom/dma/halo.hpp>

#include <optional>
#include <span>
#include <vector>

namespace transom::detail::plan {

using Strides = InMemoryOrder<std::ptrdiff_t>;  ///< In bytes.

/// Whether a message leaves this rank or arrives.
enum Direction : std::uint8_t { outward, inward };

struct Field {
  ViewDescriptor view;
  const ElementType* type;
  const CommGraph* graph;
  Operation operation;  ///< How arriving cells update it.
  Strides strides{};
  std::size_t run;         ///< The number of adjacent bytes in a cell.
  std::size_t levels = 1;  ///< The number of such runs in a cell.
  std::ptrdiff_t level_stride = 0;
  std::size_t offset = 0;  ///< Where the field begins in the row.

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return levels * run; }
};

/// One level of a field: the same run of each of its cells.
struct FieldSlice {
  const Field& field;
  std::uintptr_t address;
  std::size_t offset;  ///< Among the field's bytes of a cell.

  [[nodiscard]] std::uintptr_t at(const Cell& cell) const noexcept {
    std::uintptr_t found = address;
    for (std::size_t i = 0; i < cell.size(); ++i) found = advance(found, cell[i], field.strides[i]);
    return found;
  }
};

template <class Visit>
void for_each_slice(const Field& field, Visit visit) {
  for (std::size_t level = 0; level < field.levels && field.run != 0; ++level) {
    visit(FieldSlice{field, advance(field.view.ptr.address, level, field.level_stride),
                     level * field.run});
  }
}

/// What neighbours compare, to find out that their runs differ.
struct Signature {
  std::uint64_t cell_bytes = 0;
  std::uint32_t fields : 23 = 0;
  std::uint32_t is_captured : 1 = 0;  ///< Whether the run goes into a CUDA graph.
  std::uint32_t reduction : 8 = 0;    ///< One more than its Op, or 0 in a forward run.
  std::uint32_t hash = 0;

  bool operator==(const Signature&) const = default;
};

/// What each message begins with.
struct Header {
  /// "reduces by Op::sum 2 fields with 12 bytes a cell (double, float)".
  [[nodiscard]] std::string text(const PlanKind& kind) const;

  Signature signature;
  TypeName types;  ///< Of all fields, for the error if the signatures differ.
};

class Fields {
 public:
  /// Room for this many fields is reserved, so that a run need not allocate.
  static constexpr std::size_t reserved_fields = 64;

  /// In the row, a field is aligned as its elements could be, but to no more than `alignment`.
  Fields(const Pattern& pattern, int rank, std::size_t alignment);

  /// These throw InvalidArgument if an array does not fit the pattern, or lacks the reduction.
  void assign(std::span<const HaloField> given, std::optional<Op> reduction);
  void assign(const TypedView& to, const TypedView& from);

  [[nodiscard]] std::span<const Field> all() const noexcept { return fields_; }

  /// The fields that hold the cells of that role. A halo's hold both.
  [[nodiscard]] std::span<const Field> of(Role role) const noexcept {
    return pattern_.kind.is_halo ? all() : all().subspan(role, 1);
  }

  /// The cells that this run sends, or those that it updates.
  [[nodiscard]] Role role(Direction direction) const noexcept {
    return (direction == outward) == (header_.signature.reduction == 0) ? root : leaf;
  }

  [[nodiscard]] const Header& header() const noexcept { return header_; }
  [[nodiscard]] std::size_t row_bytes() const noexcept { return row_bytes_; }

 private:
  void add(const TypedView& array, const CommGraph& graph, Role role);
  [[nodiscard]] Operation operation_for(const TypedView& array, Op op) const;
  void lay_out_row(std::span<Field> fields, std::optional<Op> reduction);

  /// These are about the latest field.
  [[noreturn]] void throw_wrong_shape(std::span<const std::size_t> shape) const;
  [[noreturn]] void throw_invalid(const std::string& why) const;

  const Pattern& pattern_;
  int rank_;
  std::size_t alignment_;
  std::vector<Field> fields_;
  Header header_;
  std::size_t row_bytes_ = 0;
};

}  // namespace transom::detail::plan
