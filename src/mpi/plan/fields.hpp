/// \file
/// The arrays of one exchange. A row is the bytes of one cell of all of them.
#pragma once

#include "mpi/plan/comm_graph.hpp"

#include <transom/dma/halo.hpp>

#include <span>
#include <vector>

namespace transom::detail::halo {

using Strides = InMemoryOrder<std::ptrdiff_t>;  ///< In bytes.

struct Field {
  ViewDescriptor view;
  const ElementType* type;
  Strides strides;
  std::size_t run;     ///< The number of adjacent bytes in a cell.
  std::size_t levels;  ///< The number of such runs in a cell.
  std::ptrdiff_t level_stride;
  std::size_t offset;  ///< Where the field begins in the row.

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return levels * run; }
};

/// One level of a field: the same run of each of its cells.
struct FieldSlice {
  const Field& field;
  std::uintptr_t address;
  std::size_t offset;  ///< In the row.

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
  /// Room for this many fields is reserved, so that an exchange need not allocate.
  static constexpr std::size_t reserved_fields = 64;

  /// In the row, a field is aligned as its elements could be, but to no more than `alignment`.
  Fields(const CommGraph& graph, int rank, std::size_t alignment);

  /// Throws InvalidArgument if a field does not fit the graph.
  void assign(std::span<const HaloField> given);

  [[nodiscard]] std::span<const Field> all() const noexcept { return fields_; }
  [[nodiscard]] const Header& header() const noexcept { return header_; }
  [[nodiscard]] std::size_t row_bytes() const noexcept { return row_bytes_; }

  template <class Visit>
  void for_each_slice(Visit visit) const {
    for (const Field& field : fields_) {
      for (std::size_t level = 0; level < field.levels && field.run != 0; ++level) {
        visit(FieldSlice{field, advance(field.view.ptr.address, level, field.level_stride),
                         field.offset + level * field.run});
      }
    }
  }

 private:
  [[nodiscard]] Field describe(const ViewDescriptor& view, const ElementType* type) const;
  [[noreturn]] void throw_invalid(const ViewDescriptor& view, const std::string& why) const;

  const CommGraph& graph_;
  int rank_;
  std::size_t alignment_;
  std::size_t cells_;
  std::vector<Field> fields_;
  Header header_;
  std::size_t row_bytes_ = 0;
};

}  // namespace transom::detail::halo
