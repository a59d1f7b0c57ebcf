#pragma once

#include <transom/layout/view.hpp>

#include <array>
#include <concepts>
#include <cstddef>

namespace transom {

namespace detail {

template <Element T, std::size_t N>
[[nodiscard]] View<T, N> on_device(const View<T, N>& view) noexcept {
  const GlobalPtr ptr{.address = Access::inside(view).address, .direct = &device_memory};
  return Access::make<View<T, N>>(ptr, view.extents(), view.strides());
}

}  // namespace detail

/// A view of `count` elements of your own device memory, for the local side of a StreamEngine's
/// copy. A host engine refuses it.
template <Element T>
[[nodiscard]] View<T> device_view(T* data, std::size_t count) {
  return detail::on_device(view(data, count));
}

/// The same for any strided array, such as one from `cudaMallocPitch`. Strides count elements.
template <Element T, std::size_t N>
[[nodiscard]] View<T, N> device_view(T* data, const detail::Integer (&extents)[N],
                                     const detail::Integer (&strides)[N]) {
  return detail::on_device(view(data, extents, strides));
}

/// The same, with the extents and strides in `std::array`s.
template <Element T, std::integral I, std::integral J, std::size_t N>
[[nodiscard]] View<T, N> device_view(T* data, const std::array<I, N>& extents,
                                     const std::array<J, N>& strides) {
  return detail::on_device(view(data, extents, strides));
}

}  // namespace transom
