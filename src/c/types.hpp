/// \file
/// The table of element types, which C names by their numbers.
#pragma once

#include "c/status.hpp"

#include <transom/dma/detail/transfer.hpp>
#include <transom/layout/detail/element_type.hpp>

namespace transom::detail::c {

struct Type {
  [[nodiscard]] std::size_t size() const noexcept { return element.size; }
  [[nodiscard]] std::string_view name() const noexcept { return element.name.text(); }

  ElementType element;
  DataType data_type = DataType::opaque;
};

/// Throws InvalidArgument if there is none. The result lasts as long as the process.
[[nodiscard]] const Type& type_of(transom_type number);

/// Throws InvalidArgument, naming `call`, unless its two sides have the same type.
void require_same_type(const char* call, transom_type to, transom_type from);

[[nodiscard]] inline Op op_of(transom_op op) {
  return static_cast<Op>(enumerator(op, TRANSOM_BIT_XOR, "transom_op"));
}

/// Throws InvalidArgument, naming `call`, if elements of that type cannot be combined.
[[nodiscard]] Operation operation_of(const char* call, const Type& type, transom_op op);

}  // namespace transom::detail::c
