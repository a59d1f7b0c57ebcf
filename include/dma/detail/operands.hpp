/// \file
/// What may stand on either side of a copy.
#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/layout/selection.hpp>
#include <transom/layout/view.hpp>

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

namespace transom::detail {

template <class R>
[[nodiscard]] auto operand(R&& given) -> decltype(transom::view(std::forward<R>(given))) {
  return transom::view(std::forward<R>(given));
}

template <Element T>
[[nodiscard]] Selection<T> operand(const Selection<T>& given) noexcept {
  return given;
}

template <class R>
using OperandElement = typename decltype(operand(std::declval<R>()))::element_type;

/// A view, a selection, a buffer or a contiguous range, but no owning temporary.
template <class R>
concept Operand = requires {
  typename OperandElement<R>;
};

template <class R>
concept WritableOperand = Operand<R> && !std::is_const_v<OperandElement<R>>;

template <class From, class To>
concept SourceFor = Operand<From> && Operand<To> && std::same_as < const OperandElement<From>,
const OperandElement < To >> ;

/// Whether both sides are one run of bytes, and their shapes match.
template <class T, std::size_t N, class U, std::size_t M>
[[nodiscard, gnu::always_inline]] inline bool are_matching_runs(const View<T, N>& to,
                                                                const View<U, M>& from) noexcept {
  if constexpr (N == 1 || M == 1) {
    return to.size() == from.size() && to.contiguous() && from.contiguous();
  } else if constexpr (N == M) {
    return to.extents() == from.extents() && to.contiguous() && from.contiguous();
  } else {
    return false;
  }
}

template <class To, class From>
[[nodiscard, gnu::always_inline]] inline bool are_matching_runs(const To& /*to*/,
                                                                const From& /*from*/) noexcept {
  return false;  // a selection never is
}

template <class To, class From>
[[nodiscard]] std::optional<Run> as_run(const To& to, const From& from) noexcept {
  if (!are_matching_runs(to, from)) return std::nullopt;
  return Run{Access::inside(to), Access::inside(from), to.size(),
             sizeof(typename To::element_type)};
}

/// A copy of a side, made field by field, for a call that is out of line. With it the original
/// never needs an address, and the inline path can keep that in registers.
template <class T, std::size_t N>
[[gnu::always_inline]] inline View<T, N> spill(const View<T, N>& view) noexcept {
  const GlobalPtr& at = Access::inside(view);
  return Access::make<View<T, N>>(GlobalPtr{at.address, at.buffer, at.direct, at.rank, at.local},
                                  view.extents(), view.strides());
}

template <class T>
const Selection<T>& spill(const Selection<T>& selection) noexcept {
  return selection;
}

}  // namespace transom::detail
