/// \file
/// What may stand on either side of a copy.
#pragma once

#include <transom/layout/selection.hpp>
#include <transom/layout/view.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace transom::detail {

template <class R>
[[nodiscard]] auto side(R&& given) -> decltype(transom::view(std::forward<R>(given))) {
  return transom::view(std::forward<R>(given));
}

template <Element T>
[[nodiscard]] Selection<T> side(const Selection<T>& given) noexcept {
  return given;
}

template <class R>
using SideElement = typename decltype(side(std::declval<R>()))::element_type;

/// A view, a selection, a buffer or a contiguous range, but no owning temporary.
template <class R>
concept Side = requires {
  typename SideElement<R>;
};

template <class R>
concept WritableSide = Side<R> && !std::is_const_v<SideElement<R>>;

template <class From, class To>
concept SourceFor = Side<From> && Side<To> && std::same_as < const SideElement<From>,
const SideElement < To >> ;

/// Whether both sides are one run of bytes, and their shapes match.
template <class T, std::size_t N, class U, std::size_t M>
[[nodiscard]] bool are_matching_runs(const View<T, N>& to, const View<U, M>& from) noexcept {
  if constexpr (N == 1 || M == 1) {
    return to.size() == from.size() && to.contiguous() && from.contiguous();
  } else if constexpr (N == M) {
    return to.extents() == from.extents() && to.contiguous() && from.contiguous();
  } else {
    return false;
  }
}

}  // namespace transom::detail
