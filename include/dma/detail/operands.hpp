/// \file
/// What may stand on either side of a copy.
#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/layout/selection.hpp>
#include <transom/layout/view.hpp>

#include <concepts>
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

/// Rejects a pointer with a clear message. An array does not decay to match this overload.
template <Element T>
View<T> operand(T* const& /*given*/) noexcept {
  static_assert(sizeof(T) == 0, "a pointer has no length. Give std::span(pointer, count)");
  return {};
}

template <class R>
using OperandElement = typename decltype(operand(std::declval<R>()))::element_type;

/// A view, a selection, a buffer or a contiguous range, but no owning temporary.
template <class R>
concept Operand = requires {
  typename OperandElement<R>;
};

/// Compiles only if `From` can be copied to `To`, and both are elements.
template <class To, class From>
constexpr void require_copyable() noexcept {
  static_assert(!std::is_const_v<To>, "the destination is const. It comes first, as in memcpy");
  static_assert(std::is_same_v<const To, const From>,
                "the source and the destination must have the same element type");
}

/// Erases the types of two operands.
template <class To, class From>
[[nodiscard, gnu::always_inline]] inline Transfer make_transfer(
    const TransferMode& mode, const To& to, const From& from,
    const Signal* signal = nullptr) noexcept {
  require_copyable<typename To::element_type, typename From::element_type>();
  // The mode is copied field by field for the same reason as in `copy_by_fields`.
  return {{mode.name, mode.kind, mode.is_source_transient, mode.operation},
          Access::descriptor(to),
          Access::descriptor(from),
          signal};
}

template <class T>
[[nodiscard]] constexpr TransferMode accumulate_mode(const char* name, bool is_source_transient,
                                                     Op op) noexcept {
  constexpr bool is_accumulable =
      Accumulable<std::remove_const_t<T>>;  // spares the concept's notes
  static_assert(is_accumulable,
                "accumulate takes only float, double, their std::complex, and integers of 4 or 8 "
                "bytes");
  return {name, TransferKind::put, is_source_transient, {data_type_of<T>(), op}};
}

template <class T>
[[nodiscard]] View<const T> view_of_value(const T& value) noexcept {
  return std::span<const T>(std::addressof(value), 1);
}

/// Whether both sides are contiguous, and their shapes match.
///
/// GCC guesses at these comparisons before it finds that they are constant, and keeps its guess.
/// Without hints here and in their callers, it then treats an inline path as cold.
template <class T, std::size_t N, class U, std::size_t M>
[[nodiscard, gnu::always_inline]] inline bool are_matching_runs(const View<T, N>& to,
                                                                const View<U, M>& from) noexcept {
  if constexpr (N == 1 || M == 1) {
    return __builtin_expect(to.size() == from.size() && to.contiguous() && from.contiguous(), true);
  } else if constexpr (N == M) {
    return to.extents() == from.extents() && to.contiguous() && from.contiguous();
  } else {
    return false;
  }
}

template <class To, class From>
[[nodiscard, gnu::always_inline]] inline bool are_matching_runs(const To& /*to*/,
                                                                const From& /*from*/) noexcept {
  return false;  // one side is a selection
}

/// Copies a view field by field, for an out-of-line call. The original's address is then never
/// taken, so the inline path can keep it in registers.
template <class T, std::size_t N>
[[gnu::always_inline]] inline View<T, N> spill(const View<T, N>& view) noexcept {
  return Access::make<View<T, N>>(copy_by_fields(Access::inside(view)), view.extents(),
                                  view.strides());
}

template <class T>
const Selection<T>& spill(const Selection<T>& selection) noexcept {
  return selection;
}

}  // namespace transom::detail
