#pragma once

#include <transom/area/buffer.hpp>
#include <transom/area/placement.hpp>
#include <transom/export.hpp>
#include <transom/layout/view.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace transom {

namespace detail {

/// Replicas, with their type erased.
class TRANSOM_EXPORT ReplicaSet {
 public:
  ReplicaSet(const ViewDescriptor& source, std::size_t alignment, Pages pages);

  void refresh(const ViewDescriptor& source);
  [[nodiscard]] const std::byte* nearest() const noexcept;
  [[nodiscard]] std::size_t count() const noexcept { return copies_.size(); }

 private:
  std::vector<Buffer<std::byte>> copies_;
  std::vector<std::size_t> by_processor_;
};

}  // namespace detail

/// A read-only copy of an array on each NUMA node that has processors, so that every thread reads
/// local memory. You may change or free the source, as only `refresh` changes the copies.
template <Element T>
class Replicas {
 public:
  /// `source` is a buffer, a view or a contiguous range. Throws as NumaArea does.
  template <class Source>
  explicit Replicas(const Source& source, Pages pages = Pages::ordinary)
      : size_(view(source).size()), set_(descriptor_of(source), alignof(T), pages) {}

  /// The copy nearest to where the calling thread runs now. Any thread may call it. The lookup is
  /// cheap but not free, so call it once before a loop.
  [[nodiscard]] std::span<const T> nearest() const& noexcept {
    return {reinterpret_cast<const T*>(set_.nearest()), size_};
  }
  void nearest() const&& = delete;

  /// Overwrites all copies with a source of the same size. No thread may be reading meanwhile.
  template <class Source>
  void refresh(const Source& source) {
    set_.refresh(descriptor_of(source));
  }

  /// The number of elements in a copy.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The number of copies.
  [[nodiscard]] std::size_t copies() const noexcept { return set_.count(); }

 private:
  template <class Source>
  [[nodiscard]] static detail::ViewDescriptor descriptor_of(const Source& source) {
    static_assert(std::same_as<const detail::ViewedElement<const Source&>, const T>,
                  "the source must have the replicas' element type");
    return detail::Access::descriptor(view(source));
  }

  std::size_t size_;
  detail::ReplicaSet set_;
};

/// The element type is that of the source.
template <class Source, class... Rest>
Replicas(const Source&, Rest...)
    -> Replicas<std::remove_const_t<detail::ViewedElement<const Source&>>>;

}  // namespace transom
