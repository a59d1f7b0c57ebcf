/// \file
/// Parameter types that let callers write `{i, j, k}` with integers of any type.
#pragma once

#include <transom/layout/detail/view_descriptor.hpp>
#include <transom/layout/element.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>

namespace transom::detail {

/// An integer that does not narrow inside braces. A negative one wraps, and fails a range check.
struct Integer {
  template <std::integral I>
  constexpr Integer(I given) noexcept : value(static_cast<std::size_t>(given)) {}
  std::size_t value;
};

/// One integer for each of `N` axes.
template <std::size_t N>
struct PerAxis {
  template <std::integral... I>
  constexpr PerAxis(I... given) noexcept requires(sizeof...(I) == N)
      : values{static_cast<std::size_t>(given)...} {}

  template <std::integral I>
  constexpr PerAxis(const std::array<I, N>& given) noexcept {
    for (std::size_t axis = 0; axis < N; ++axis) values[axis] = Integer(given[axis]).value;
  }

  constexpr explicit PerAxis(const Integer (&given)[N]) noexcept {
    for (std::size_t axis = 0; axis < N; ++axis) values[axis] = given[axis].value;
  }

  std::array<std::size_t, N> values{};
};

template <class A>
concept IntegerArray = std::is_bounded_array_v<A> && std::integral<std::remove_extent_t<A>>;

template <class R>
using RangeElement = std::remove_reference_t<std::ranges::range_reference_t<R>>;

/// A contiguous range whose elements outlive the expression: no owning temporary.
template <class R>
concept LastingRange = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    std::ranges::borrowed_range<R> && Element<RangeElement<R>>;

template <class R>
concept IndexArray = LastingRange<R> && std::integral<RangeElement<R>> &&
    (sizeof(RangeElement<R>) == 4 || sizeof(RangeElement<R>) == 8);

template <IndexArray R>
[[nodiscard]] IndexList index_list(R&& indices) noexcept {
  using Index = RangeElement<R>;
  return {reinterpret_cast<const std::byte*>(std::ranges::data(indices)), sizeof(Index),
          std::is_signed_v<Index>};
}

/// `From` is `To`, or `To` without its const.
template <class From, class To>
concept ViewableAs = std::same_as<From, To> || std::same_as<const From, To>;

}  // namespace transom::detail
