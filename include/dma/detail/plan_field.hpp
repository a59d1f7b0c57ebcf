/// \file
/// The arrays of a Halo or a Redistribution, with their types erased.
#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/layout/detail/element_type.hpp>
#include <transom/layout/view.hpp>

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace transom::detail {

class PlanImpl;

/// The type of the numbers in an element, which may be an array of them.
template <class T>
struct NumberIn : std::type_identity<T> {};

template <class T, std::size_t N>
struct NumberIn<std::array<T, N>> : NumberIn<T> {};

struct TypedView {
  ViewDescriptor view;
  const ElementType* type;
  DataType data_type;       ///< Of the numbers in an element.
  std::size_t number_size;  ///< Twice that of `data_type` if they are complex.
};

template <class R>
[[nodiscard]] TypedView typed_view(R&& array) noexcept {
  using T = std::remove_const_t<ViewedElement<R>>;
  using Number = typename NumberIn<T>::type;
  return {Access::descriptor(view(std::forward<R>(array))), &element_type_of<T>,
          data_type_of<Number>(), sizeof(Number)};
}

}  // namespace transom::detail
