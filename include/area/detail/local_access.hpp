#pragma once

#include <transom/layout/detail/checks.hpp>
#include <transom/layout/view.hpp>

#include <span>

namespace transom::detail {

/// Gives every kind of buffer the calls that buffer.hpp documents. `Buffer` supplies `own()`.
template <class Buffer, Element T>
class LocalAccess {
 public:
  using value_type = T;

  [[nodiscard]] T* data() & { return whole().data(); }
  [[nodiscard]] const T* data() const& { return whole().data(); }

  [[nodiscard]] std::span<T> span() & { return elements(); }
  [[nodiscard]] std::span<const T> span() const& { return elements(); }

  [[nodiscard]] View<T> view() & { return whole(); }
  [[nodiscard]] View<const T> view() const& { return whole(); }
  operator View<T>() & { return whole(); }
  operator View<const T>() const& { return whole(); }

  // The result would outlive a temporary buffer.
  void data() const&& = delete;
  void span() const&& = delete;
  void view() const&& = delete;
  operator View<const T>() const&& = delete;

 private:
  [[nodiscard]] View<T> whole() const { return static_cast<const Buffer&>(*this).own(); }

  [[nodiscard]] std::span<T> elements() const {
    const View<T> all = whole();
    if (is_on_device(Access::inside(all))) throw_span_of_device(Access::inside(all).buffer);
    return {all.data(), all.size()};
  }
};

}  // namespace transom::detail
