/// \file
/// Conversions between views and `std::mdspan`, or a class like it, such as Kokkos's or CUDA's.
#pragma once

#include <transom/layout/view.hpp>

#include <array>
#include <cstddef>
#include <type_traits>
#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif

namespace transom {

/// A view of the same elements. The layout must be strided, as all the standard ones are.
template <class Mdspan>
[[nodiscard]] auto from_mdspan(const Mdspan& span) requires(
    Mdspan::is_always_strided() && std::is_pointer_v<typename Mdspan::data_handle_type>) {
  std::array<std::size_t, Mdspan::rank()> extents{};
  std::array<std::ptrdiff_t, Mdspan::rank()> strides{};
  for (std::size_t axis = 0; axis < Mdspan::rank(); ++axis) {
    extents[axis] = static_cast<std::size_t>(span.extent(axis));
    strides[axis] = static_cast<std::ptrdiff_t>(span.stride(axis));
  }
  return view(span.data_handle(), extents, strides);
}

/// A local view as an `Mdspan` with dynamic extents and `layout_stride`. Throws InvalidArgument if
/// a stride is not positive, which that layout cannot express.
template <class Mdspan, Element T, std::size_t N>
[[nodiscard]] Mdspan to_mdspan(const View<T, N>& given) {
  using Index = typename Mdspan::index_type;
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    const auto stride = [&](std::size_t axis) {
      if (given.empty() || given.extents()[axis] == 1) return Index{1};
      detail::check_positive("an mdspan's stride", static_cast<std::size_t>(given.strides()[axis]));
      return static_cast<Index>(given.strides()[axis]);
    };
    const typename Mdspan::extents_type extents(static_cast<Index>(given.extents()[Axis])...);
    // A mapping takes its strides in the same array type that it returns them in.
    using Mapping = typename Mdspan::mapping_type;
    return Mdspan(given.data(), Mapping(extents, decltype(Mapping().strides()){stride(Axis)...}));
  }
  (std::make_index_sequence<N>());
}

#ifdef __cpp_lib_mdspan

/// A local view as a `std::mdspan`.
template <Element T, std::size_t N>
[[nodiscard]] auto to_mdspan(const View<T, N>& given) {
  return to_mdspan<std::mdspan<T, std::dextents<std::size_t, N>, std::layout_stride>>(given);
}
#endif

}  // namespace transom
