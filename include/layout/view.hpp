#pragma once

#include <transom/layout/detail/arguments.hpp>
#include <transom/layout/detail/checks.hpp>
#include <transom/layout/detail/view_descriptor.hpp>
#include <transom/layout/element.hpp>
#include <transom/layout/selection.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>

namespace transom {

/// Describes the elements that a copy reads or writes: `N` extents and strides over memory on this
/// or another rank. A view is a cheap value that owns nothing, and is valid as long as its memory.
///
/// Each operation returns a new view, and throws InvalidArgument if it does not fit this one.
template <Element T, std::size_t N = 1>
class View {
  static_assert(N >= 1 && N <= detail::max_dimensions, "a view has 1 to 8 dimensions");

 public:
  using element_type = T;                         ///< Const in a read-only view.
  using Extents = std::array<std::size_t, N>;     ///< One extent for each axis.
  using Strides = std::array<std::ptrdiff_t, N>;  ///< One stride for each axis.

  /// An empty view.
  View() = default;

  /// All of a contiguous range, which must not be an owning temporary.
  template <detail::LastingRange R>
  View(R&& range) noexcept requires(N == 1 && detail::ViewableAs<detail::RangeElement<R>, T>)
      : ptr_{.address = detail::address_of(std::ranges::data(range))},
        extents_{static_cast<std::size_t>(std::ranges::size(range))},
        strides_{1} {}

  /// A read-only view of a writable one's elements.
  template <Element U>
  View(const View<U, N>& other) noexcept requires(!std::is_const_v<U> && std::same_as<const U, T>)
      : ptr_(other.ptr_), extents_(other.extents_), strides_(other.strides_) {}

  /// The number of elements.
  [[nodiscard, gnu::always_inline]] std::size_t size() const noexcept {
    std::size_t count = 1;
    for (const std::size_t extent : extents_) count *= extent;
    return count;
  }

  /// Whether the view has no elements.
  [[nodiscard, gnu::always_inline]] bool empty() const noexcept { return size() == 0; }

  /// The number of entries along each axis.
  [[nodiscard, gnu::always_inline]] Extents extents() const noexcept { return extents_; }

  /// The distance between neighbours along each axis, in elements.
  [[nodiscard, gnu::always_inline]] Strides strides() const noexcept { return strides_; }

  /// Whether the elements lie in row-major order without gaps.
  [[nodiscard, gnu::always_inline]] bool contiguous() const noexcept {
    std::size_t dense = 1;
    for (std::size_t axis = N; axis-- > 0;) {
      const auto stride = static_cast<std::size_t>(strides_[axis]);
      if (__builtin_expect(stride != dense && extents_[axis] != 1, false)) return empty();
      dense *= extents_[axis];
    }
    return true;
  }

  /// The first element. Throws InvalidArgument if the view is of another rank's memory.
  [[nodiscard]] T* data() const {
    if (!ptr_.local) detail::throw_not_local("data", ptr_.buffer, ptr_.rank);
    return detail::to_pointer<T>(ptr_.address);
  }

  /// `count` entries of the first axis, from `offset`.
  [[nodiscard, gnu::always_inline]] View slice(std::size_t offset, std::size_t count) const {
    View part = *this;
    part.narrow("slice", 0, offset, count);
    return part;
  }

  /// The same elements as a row-major array. The extents must multiply to `size()`, and this view
  /// must be flat or contiguous.
  template <std::integral... I>
  [[nodiscard]] View<T, sizeof...(I)> shape(I... extents) const {
    return reshape(detail::PerAxis<sizeof...(I)>(extents...).values);
  }

  /// The same, with the extents in an array.
  template <std::integral I, std::size_t M>
  [[nodiscard]] View<T, M> shape(const std::array<I, M>& extents) const {
    return reshape(detail::PerAxis<M>(extents).values);
  }

  /// The block of `extent` elements that begins at `start`, as in `box({1, 1}, {rows, 1})`.
  [[nodiscard]] View box(const detail::PerAxis<N>& start, const detail::PerAxis<N>& extent) const {
    View part = *this;
    for (std::size_t axis = 0; axis < N; ++axis) {
      part.narrow("box", axis, start.values[axis], extent.values[axis]);
    }
    return part;
  }

  /// The same elements with the order of the axes reversed.
  [[nodiscard]] View transpose() const noexcept {
    View result = *this;
    for (std::size_t axis = 0; axis < N; ++axis) {
      result.extents_[axis] = extents_[N - 1 - axis];
      result.strides_[axis] = strides_[N - 1 - axis];
    }
    return result;
  }

  /// The same elements with axis `order[i]` as axis `i`, as in `permute({2, 0, 1})`.
  [[nodiscard]] View permute(const detail::PerAxis<N>& order) const {
    detail::check_permutation(order.values);
    View result = *this;
    for (std::size_t axis = 0; axis < N; ++axis) {
      result.extents_[axis] = extents_[order.values[axis]];
      result.strides_[axis] = strides_[order.values[axis]];
    }
    return result;
  }

  /// Every `distance`-th entry of `axis`, from the first.
  [[nodiscard]] View step(std::size_t distance, std::size_t axis = 0) const {
    detail::check_positive("a step", distance);
    detail::check_below("axis", axis, N);
    View sparse = *this;
    sparse.extents_[axis] = (extents_[axis] + distance - 1) / distance;
    if (sparse.extents_[axis] > 1) sparse.strides_[axis] *= static_cast<std::ptrdiff_t>(distance);
    return sparse;
  }

  /// The entries of `axis` that `indices` lists, in that order, for either side of a copy.
  /// `indices` is a contiguous range of 4- or 8-byte integers on this rank, and is not copied.
  template <detail::IndexArray R>
  [[nodiscard]] Selection<T> select(R&& indices, std::size_t axis = 0) const {
    detail::ViewDescriptor picked = descriptor();
    detail::check_selectable(picked, axis);
    picked.indices = detail::index_list(indices);
    picked.selected_axis = axis;
    picked.selected_bound = picked.extents[axis];
    picked.extents[axis] = static_cast<std::size_t>(std::ranges::size(indices));
    return detail::Access::make<Selection<T>>(picked);
  }

  /// The same, with the indices in this rank's part of a buffer. That may be in device memory if
  /// this view is.
  template <class Buffer>
  [[nodiscard]] Selection<T> select(Buffer& indices, std::size_t axis = 0) const
      requires(!detail::IndexArray<Buffer&> && detail::IndexArray<decltype(indices.span())>) {
    const bool is_for_kernel = detail::is_on_device(ptr_);
    detail::ViewDescriptor picked = detail::Access::descriptor(
        select(is_for_kernel ? std::span(indices.data(), indices.size()) : indices.span(), axis));
    if constexpr (requires { indices.on(0); })
      picked.index_buffer = detail::Access::inside(indices.view()).buffer;
    return detail::Access::make<Selection<T>>(picked);
  }

 private:
  template <Element, std::size_t>
  friend class View;
  friend detail::Access;

  View(const detail::GlobalPtr& ptr, const Extents& extents, const Strides& strides) noexcept
      : ptr_(ptr), extents_(extents), strides_(strides) {}

  [[nodiscard, gnu::always_inline]] const detail::GlobalPtr& inside() const noexcept {
    return ptr_;
  }

  [[nodiscard, gnu::always_inline]] detail::ViewDescriptor descriptor() const noexcept {
    detail::ViewDescriptor erased;
    erased.ptr = detail::copy_by_fields(ptr_);
    erased.element_size = sizeof(T);
    erased.dimensions = N;
    for (std::size_t axis = 0; axis < N; ++axis) {
      erased.extents[axis] = extents_[axis];
      erased.strides[axis] =
          static_cast<std::ptrdiff_t>(detail::advance(0, sizeof(T), strides_[axis]));
    }
    return erased;
  }

  [[gnu::always_inline]] void narrow(const char* operation, std::size_t axis, std::size_t start,
                                     std::size_t count) {
    const std::size_t extent = extents_[axis];
    if (count > extent || start > extent - count) [[unlikely]] {
      detail::throw_out_of_range(operation, ptr_.buffer, ptr_.rank, axis, extent, start, count);
    }
    ptr_.address = detail::advance(ptr_.address, start * sizeof(T), strides_[axis]);
    extents_[axis] = count;
  }

  template <std::size_t M>
  [[nodiscard]] View<T, M> reshape(const std::array<std::size_t, M>& extents) const {
    detail::check_shape(descriptor(), extents);
    typename View<T, M>::Strides strides{};
    auto stride = static_cast<std::size_t>(N == 1 ? strides_[0] : 1);
    for (std::size_t axis = M; axis-- > 0;) {
      strides[axis] = static_cast<std::ptrdiff_t>(stride);
      stride *= extents[axis];
    }
    return {ptr_, extents, strides};
  }

  detail::GlobalPtr ptr_;
  Extents extents_{};
  Strides strides_{};
};

/// A view of a contiguous range, which must not be an owning temporary.
template <detail::LastingRange R>
[[nodiscard]] View<detail::RangeElement<R>> view(R&& range) noexcept {
  return range;
}

/// A view of this rank's part of a buffer.
template <class Buffer>
[[nodiscard]] auto view(Buffer&& buffer)
    -> decltype(std::forward<Buffer>(buffer).view()) requires(!detail::LastingRange<Buffer>) {
  return std::forward<Buffer>(buffer).view();
}

/// Returns a view unchanged, so that generic code can call `view` on anything.
template <Element T, std::size_t N>
[[nodiscard]] View<T, N> view(const View<T, N>& given) noexcept {
  return given;
}

namespace detail {

template <class R>
using ViewedElement = typename decltype(view(std::declval<R>()))::element_type;

template <Element T>
[[nodiscard]] View<T> flat_view(const GlobalPtr& ptr, std::size_t count) noexcept {
  return Access::make<View<T>>(ptr, std::array{count}, std::array<std::ptrdiff_t, 1>{1});
}

template <Element T, std::size_t N>
[[nodiscard]] View<T, N> strided_view(T* data, const PerAxis<N>& extents,
                                      const PerAxis<N>& strides) {
  typename View<T, N>::Strides signed_strides{};
  for (std::size_t axis = 0; axis < N; ++axis) {
    signed_strides[axis] = static_cast<std::ptrdiff_t>(strides.values[axis]);
  }
  check_strides(address_of(data), sizeof(T), extents.values, signed_strides, sizeof(T));
  return Access::make<View<T, N>>(GlobalPtr{.address = address_of(data)}, extents.values,
                                  signed_strides);
}

}  // namespace detail

/// A view of `count` elements from `data`.
template <Element T>
[[nodiscard]] View<T> view(T* data, std::size_t count) {
  return detail::strided_view<T, 1>(data, count, 1);
}

/// A view of any strided array: Fortran order is `view(p, {rows, cols}, {1, rows})`. Strides count
/// elements, and may be negative or, in a source, zero.
template <Element T, std::size_t N>
[[nodiscard]] View<T, N> view(T* data, const detail::Integer (&extents)[N],
                              const detail::Integer (&strides)[N]) {
  return detail::strided_view(data, detail::PerAxis<N>(extents), detail::PerAxis<N>(strides));
}

/// The same, with the extents and strides in C arrays.
template <Element T, detail::IntegerArray Extents, detail::IntegerArray Strides>
[[nodiscard]] auto view(T* data, const Extents& extents, const Strides& strides) {
  return detail::strided_view<T, std::extent_v<Extents>>(data, std::to_array(extents),
                                                         std::to_array(strides));
}

/// The same, with the extents and strides in `std::array`s.
template <Element T, std::integral I, std::integral J, std::size_t N>
[[nodiscard]] View<T, N> view(T* data, const std::array<I, N>& extents,
                              const std::array<J, N>& strides) {
  return detail::strided_view<T, N>(data, extents, strides);
}

}  // namespace transom
