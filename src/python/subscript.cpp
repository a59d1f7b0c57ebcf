/// \file
/// NumPy's rules of indexing, for views.
#include "python/view.hpp"

#include <algorithm>
#include <cstring>

namespace transom::python {
namespace {

template <class Index>
[[noreturn]] void raise_beyond(Index index, std::size_t axis, std::size_t extent) {
  raise("OutOfRange", "index " + std::to_string(index) + " is out of bounds for axis " +
                          std::to_string(axis) + " with size " + std::to_string(extent));
}

/// Copies a list of indices into `copy`, counting the negative ones from the end.
template <class Index, class Place>
void normalize(const transom_view& list, std::size_t axis, std::size_t extent, Place* copy) {
  const auto at = [first = static_cast<const std::byte*>(list.data) + list.offset](
                      std::size_t i, std::ptrdiff_t stride) {
    Index index = 0;
    std::memcpy(&index, first + static_cast<std::ptrdiff_t>(i) * stride, sizeof index);
    return index;
  };
  const std::size_t count = list.extents[0];
  if (list.strides[0] == sizeof(Index)) {  // without a branch, so that it is vectorized
    std::size_t signs = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const auto place = static_cast<std::size_t>(at(i, sizeof(Index)));
      signs |= place | (extent - 1 - place);
      copy[i] = static_cast<Place>(place);
    }
    if (signs <= PTRDIFF_MAX) return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const Index index = at(i, list.strides[0]);
    const std::size_t place =
        static_cast<std::size_t>(index) + (std::cmp_less(index, 0) ? extent : 0);
    if (place >= extent) raise_beyond(index, axis, extent);
    copy[i] = static_cast<Place>(place);
  }
}

/// Applies the entries of a key in turn.
class Subscript {
 public:
  Subscript(const View& view, std::size_t skipped) : from_(view), to_(view), skipped_(skipped) {
    to_.layout.dimensions = 0;
  }

  void apply(nb::handle entry) {
    if (entry.is_none()) {
      add_axis(1, 0);
    } else if (entry.is(Py_Ellipsis)) {
      for (; skipped_ != 0; --skipped_) keep_axis();
    } else if (PySlice_Check(entry.ptr())) {
      slice(entry);
    } else {
      return PyLong_CheckExact(entry.ptr()) ? pick(entry) : pick_or_select(entry);
    }
    is_after_gap_ = picks_ != 0;
  }

  /// As in NumPy, the selected axis comes first if it does not adjoin the integers of the key.
  View finish() {
    while (axis_ < from_.axes()) keep_axis();
    transom_view& layout = to_.layout;
    if (are_picks_apart_ && layout.indices.type != 0) {
      const auto axis = static_cast<std::size_t>(std::exchange(layout.selected_axis, 0));
      std::rotate(layout.extents, layout.extents + axis, layout.extents + axis + 1);
      std::rotate(layout.strides, layout.strides + axis, layout.strides + axis + 1);
    }
    return std::move(to_);
  }

 private:
  [[nodiscard]] std::size_t extent() const noexcept { return from_.layout.extents[axis_]; }
  [[nodiscard]] std::ptrdiff_t stride() const noexcept { return from_.layout.strides[axis_]; }

  void add_axis(std::size_t extent, std::ptrdiff_t stride) {
    if (to_.axes() == TRANSOM_MAX_DIMENSIONS) raise("OutOfRange", "a view has at most 8 axes");
    to_.layout.extents[to_.axes()] = extent;
    to_.layout.strides[to_.axes()] = stride;
    ++to_.layout.dimensions;
  }

  void keep_axis() {
    add_axis(extent(), stride());
    ++axis_;
  }

  void slice(nb::handle entry) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(entry.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
    const Py_ssize_t count =
        PySlice_AdjustIndices(static_cast<Py_ssize_t>(extent()), &start, &stop, step);
    if (count != 0) to_.layout.offset += start * stride();
    add_axis(static_cast<std::size_t>(count), count > 1 ? step * stride() : stride());
    ++axis_;
  }

  void note_pick() {
    are_picks_apart_ = are_picks_apart_ || is_after_gap_;
    ++picks_;
    ++axis_;
  }

  void pick(nb::handle entry) {
    const Py_ssize_t index = PyNumber_AsSsize_t(entry.ptr(), nullptr);  // which clips
    const auto count = static_cast<Py_ssize_t>(extent());
    if (index < -count || index >= count) raise_beyond(index, axis_, extent());
    to_.layout.offset += (index < 0 ? index + count : index) * stride();
    note_pick();
  }

  void pick_or_select(nb::handle entry) {
    const nb::object index = arrays_module().attr("index")(entry, extent());
    if (PyLong_CheckExact(index.ptr())) return pick(index);
    if (to_.layout.indices.type != 0) {
      raise("OutOfRange",
            "a view takes one array of indices. For points, index a flat view with the result "
            "of numpy.ravel_multi_index");
    }
    const View given = view_of(index, {"an index"});
    const transom_view& list = given.layout;
    extent() <= UINT32_MAX ? copy_indices<std::uint32_t>(list, TRANSOM_UINT32)
                           : copy_indices<std::uint64_t>(list, TRANSOM_UINT64);
    to_.layout.selected_axis = to_.layout.dimensions;
    add_axis(extent(), stride());
    note_pick();
  }

  template <class Place>
  void copy_indices(const transom_view& list, transom_type type) {
    to_.indices = nb::bytes(nullptr, list.extents[0] * sizeof(Place));
    auto* const copy = reinterpret_cast<Place*>(PyBytes_AsString(to_.indices.ptr()));
    switch (list.type) {
      case TRANSOM_INT32: normalize<std::int32_t>(list, axis_, extent(), copy); break;
      case TRANSOM_INT64: normalize<std::int64_t>(list, axis_, extent(), copy); break;
      case TRANSOM_UINT32: normalize<std::uint32_t>(list, axis_, extent(), copy); break;
      case TRANSOM_UINT64: normalize<std::uint64_t>(list, axis_, extent(), copy); break;
      default: raise("OutOfRange", "an array of indices must hold integers");
    }
    to_.layout.indices = {copy, list.extents[0], type, 0};
  }

  const View& from_;
  View to_;
  std::size_t axis_ = 0;  // the next one of `from_`
  std::size_t skipped_;   // the axes that an ellipsis stands for
  int picks_ = 0;         // integers and arrays
  bool is_after_gap_ = false;
  bool are_picks_apart_ = false;
};

}  // namespace

View subscript(const View& view, nb::handle key) {
  if (view.layout.indices.type != 0)
    throw nb::type_error("transom: a selection cannot be indexed again. Give all indices at once");
  PyObject* const only = key.ptr();
  const std::span<PyObject* const> entries =
      PyTuple_Check(only) ? std::span<PyObject* const>(PySequence_Fast_ITEMS(only), nb::len(key))
                          : std::span(&only, 1);
  const auto ellipses = static_cast<std::size_t>(std::ranges::count(entries, Py_Ellipsis));
  const std::size_t given =
      entries.size() - ellipses - static_cast<std::size_t>(std::ranges::count(entries, Py_None));
  if (ellipses > 1) raise("OutOfRange", "an index can have only one ellipsis");
  if (given > view.axes()) {
    raise("OutOfRange", "too many indices: the view has " + std::to_string(view.axes()) +
                            " axes, but " + std::to_string(given) + " were indexed");
  }
  Subscript result(view, view.axes() - given);
  for (PyObject* const entry : entries) result.apply(entry);
  return result.finish();
}

}  // namespace transom::python
