#include "python/view.hpp"

#include "python/module.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/ndarraytypes.h>

#include <algorithm>

namespace transom::python {
namespace {

/// What a DLPack capsule holds, from version 1 on. An older one begins with the tensor.
struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

/// The objects that each call needs. They are never released.
struct Cache {
  nb::handle arrays;
  nb::handle ndarray;
  nb::handle types;
  nb::handle latest_dtype;
  transom_type latest_type = 0;
  nb::handle nbytes_name;
  nb::handle view_class;
} cache;

void set_axes(View& view, const char* call, int axes) {
  if (axes < 0 || axes > TRANSOM_MAX_DIMENSIONS) {
    raise("InvalidArgument",
          std::string(call) + " takes arrays of up to 8 axes, not " + std::to_string(axes));
  }
  view.layout.dimensions = axes;
}

transom_type type_of(nb::handle dtype) {
  if (dtype.is(cache.latest_dtype)) return cache.latest_type;
  PyObject* const known = PyDict_GetItemWithError(cache.types.ptr(), dtype.ptr());
  if (known == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  const auto type = nb::cast<transom_type>(known != nullptr ? nb::borrow(known)
                                                            : cache.arrays.attr("type_of")(dtype));
  cache.latest_type = type;
  std::exchange(cache.latest_dtype, dtype.inc_ref()).dec_ref();
  return type;
}

/// It reads the array's own fields, as the buffer protocol would cost a third of a small put.
View view_of_ndarray(nb::handle given, const char* call) {
  auto* const array = reinterpret_cast<PyArrayObject*>(given.ptr());
  const nb::object dtype = nb::borrow(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
  View view;
  set_axes(view, call, PyArray_NDIM(array));
  for (std::size_t axis = 0; axis < view.axes(); ++axis) {
    view.layout.extents[axis] = static_cast<std::size_t>(PyArray_DIMS(array)[axis]);
    view.layout.strides[axis] = PyArray_STRIDES(array)[axis];
  }
  view.layout.data = PyArray_DATA(array);
  view.is_writable = PyArray_CHKFLAGS(array, NPY_ARRAY_WRITEABLE) != 0;
  view.owner = nb::borrow(given);
  view.layout.type = type_of(dtype);  // last, as it may run code that changes the array
  return view;
}

/// The capsule is left unconsumed, so it releases the tensor when it is itself released.
View view_of_capsule(nb::handle capsule, const char* call) {
  View view;
  const nb::dlpack::dltensor* tensor = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    const auto& versioned = *static_cast<const VersionedTensor*>(
        PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (versioned.major_version != 1) throw nb::buffer_error("transom: DLPack 1 was asked for");
    view.is_writable = (versioned.flags & VersionedTensor::read_only) == 0;
    tensor = &versioned.tensor;
  } else {
    tensor = static_cast<nb::dlpack::dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (tensor == nullptr) throw nb::python_error();
  }
  const auto [code, bits, lanes] = tensor->dtype;
  view.layout.type = nb::cast<transom_type>(cache.arrays.attr("type_of_dlpack")(code, bits, lanes));
  set_axes(view, call, tensor->ndim);
  const std::ptrdiff_t size = bits / 8;
  std::ptrdiff_t dense = 1;
  for (std::size_t axis = view.axes(); axis-- > 0; dense *= tensor->shape[axis]) {
    view.layout.extents[axis] = static_cast<std::size_t>(tensor->shape[axis]);
    view.layout.strides[axis] = size * (tensor->strides != nullptr ? tensor->strides[axis] : dense);
  }
  view.layout.data = tensor->data;
  view.layout.offset = static_cast<std::ptrdiff_t>(tensor->byte_offset);
  view.layout.on_device = tensor->device.device_type == nb::device::cuda::value ||
                          tensor->device.device_type == nb::device::cuda_managed::value;
  view.owner = nb::borrow(capsule);
  return view;
}

const View& checked(const View& view, const Consumer& consumer) {
  if (consumer.area != nullptr && view.area != nullptr && view.area != consumer.area) {
    raise("InvalidArgument", std::string(consumer.call) + " was given a view of another area. " +
                                 "For this rank's part of a buffer there, give its array");
  }
  if (view.producer && !consumer.stream.is_none())  // for the order, which the export sets up
    cache.arrays.attr("export")(view.producer, consumer.stream, consumer.call);
  return view;
}

nb::tuple shape_of(const View& view) {
  nb::list shape;
  for (std::size_t axis = 0; axis < view.axes(); ++axis) shape.append(view.extent(axis));
  return nb::tuple(shape);
}

nb::object dtype_of(transom_type type) { return cache.arrays.attr("dtypes")[nb::int_(type)]; }

/// NumPy takes integers one by one, or in one sequence.
std::vector<std::ptrdiff_t> integers_in(const nb::args& given) {
  return nb::cast<std::vector<std::ptrdiff_t>>(
      cache.arrays.attr("integers")(given.size() == 1 ? nb::object(given[0]) : nb::object(given)));
}

View transposed(const View& view, const std::vector<std::ptrdiff_t>& axes) {
  if (!axes.empty() && axes.size() != view.axes()) {
    raise("InvalidArgument", "transpose was given " + std::to_string(axes.size()) +
                                 " axes for a view with " + std::to_string(view.axes()));
  }
  const std::ptrdiff_t count = view.layout.dimensions;
  std::vector<int> order;
  for (std::size_t i = 0; i < view.axes(); ++i) {
    const std::ptrdiff_t axis = axes.empty() ? -1 - static_cast<std::ptrdiff_t>(i) : axes[i];
    order.push_back(static_cast<int>(
        std::clamp<std::ptrdiff_t>(axis < 0 ? axis + count : axis, INT32_MIN, INT32_MAX)));
  }
  View result = view;
  check(transom_view_permute(&result.layout, order.data()));
  return result;
}

View reshaped(const View& view, const nb::args& shape) {
  const std::vector<std::ptrdiff_t> given = integers_in(shape);
  std::vector<std::size_t> extents(given.begin(), given.end());
  if (std::ranges::count(given, -1) == 1) {
    std::size_t& unknown = *std::ranges::find(extents, SIZE_MAX) = 1;
    std::size_t known = 1;
    for (const std::size_t extent : extents) known *= extent;
    unknown = view.size() / std::max<std::size_t>(known, 1);
  }
  if (view.area != nullptr) require_not_closing(*view.area);
  View result = view;
  check(transom_view_shape(&result.layout, static_cast<int>(extents.size()), extents.data()));
  return result;
}

}  // namespace

std::size_t View::size() const noexcept {
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < axes(); ++axis) count *= extent(axis);
  return count;
}

std::size_t View::bytes() const noexcept {
  std::size_t element_size = 0;
  static_cast<void>(transom_type_size(layout.type, &element_size));
  return size() * element_size;
}

Footprint footprint_of(const View& view) {
  if (view.area != nullptr) return {};
  if (!view.owner.type().is(cache.ndarray)) return {view.owner.ptr(), view.bytes()};
  const nb::handle base = PyArray_BASE(reinterpret_cast<PyArrayObject*>(view.owner.ptr()));
  if (!base || !base.type().is(cache.ndarray)) return {view.owner.ptr(), view.bytes()};
  return {base.ptr(), nb::cast<std::size_t>(nb::getattr(base, cache.nbytes_name))};
}

nb::handle arrays_module() { return cache.arrays; }

View view_of(nb::handle array, const Consumer& consumer) {
  const auto is_view = [](nb::handle object) {
    return object.type().is(cache.view_class) && nb::inst_ready(object);
  };
  if (is_view(array)) return checked(*nb::inst_ptr<View>(array), consumer);
  if (array.type().is(cache.ndarray)) return view_of_ndarray(array, consumer.call);

  const nb::object exported = cache.arrays.attr("export")(array, consumer.stream, consumer.call);
  if (is_view(exported)) return checked(*nb::inst_ptr<View>(exported), consumer);
  if (exported.type().is(cache.ndarray)) return view_of_ndarray(exported, consumer.call);
  View view = view_of_capsule(exported, consumer.call);
  if (view.layout.on_device != 0) view.producer = nb::borrow(array);
  return view;
}

View writable_view_of(nb::handle array, const Consumer& consumer, const char* role) {
  View view = view_of(array, consumer);
  if (!view.is_writable) {
    raise("InvalidArgument",
          std::string(role) + " of " + consumer.call + " is read-only (" +
              nb::inst_name(array).c_str() + " of shape " +
              nb::str(nb::handle(shape_of(view))).c_str() + ")" +
              (view.axes() == 0 ? ". An array's element is a copy; `array[i, ...]` is not" : ""));
  }
  return view;
}

void require_same_dtype(const char* call, transom_type to, transom_type from) {
  if (to == from) return;
  raise("InvalidArgument", std::string(call) + " has a source of dtype " +
                               nb::str(dtype_of(from)).c_str() + ", but a destination of dtype " +
                               nb::str(dtype_of(to)).c_str() + ". Transom converts no dtypes");
}

void bind_views(nb::module_& module) {
  cache.arrays = nb::module_::import_("transom._arrays").release();
  cache.ndarray = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  cache.types = nb::object(cache.arrays.attr("types")).release();
  cache.nbytes_name = PyUnicode_InternFromString("nbytes");

  cache.view_class =
      nb::class_<View>(
          module, "View", nb::is_final(),
          "Elements of a buffer on any rank, of a distributed array, or of an array.\n\n"
          "A view is sliced as a NumPy array is. One integer or Boolean array among the "
          "indices\nselects entries of that axis, and copies no element. A view keeps "
          "its memory alive.")
          .def("__getitem__", subscript, nb::arg().none())
          .def("__len__",
               [](const View& view) {
                 if (view.axes() == 0) throw nb::type_error("a view without axes has no length");
                 return view.extent(0);
               })
          .def("__iter__",
               [](nb::pointer_and_handle<View> view) {
                 return nb::steal(PySeqIter_New(view.h.ptr()));
               })
          .def(
              "__array__",
              [](const View& /*view*/, const nb::args& /*options*/, const nb::kwargs& /*more*/) {
                throw nb::type_error("transom: a view is no array. Get it into one with an engine");
              })
          .def("__bool__", [](const View& /*view*/) { return true; })
          .def("__repr__",
               [](const View& view) {
                 const transom_view& layout = view.layout;
                 return nb::str("<transom.View of shape {} and dtype {}{}>")
                     .format(shape_of(view), dtype_of(layout.type),
                             layout.buffer != nullptr ? nb::str(" on rank {}").format(layout.rank)
                                                      : nb::str(""));
               })
          .def_prop_ro("shape", shape_of, "The number of entries along each axis.")
          .def_prop_ro("ndim", &View::axes, "The number of axes.")
          .def_prop_ro("size", &View::size, "The number of elements.")
          .def_prop_ro(
              "dtype", [](const View& view) { return dtype_of(view.layout.type); },
              "The type of the elements.")
          .def_prop_ro(
              "T", [](const View& view) { return transposed(view, {}); },
              "The same elements with the order of the axes reversed.")
          .def(
              "transpose",
              [](const View& view, const nb::args& axes) {
                return transposed(view, integers_in(axes));
              },
              "The same elements with the axes in that order, or reversed if none is given.")
          .def("reshape", reshaped,
               "The same elements as a row-major array. The view must be flat or contiguous.");

  module.def(
      "view", [](nb::handle array) { return view_of(array, {"view"}); }, nb::arg().none());
  module.def("create_type", [](const char* name, std::size_t size, std::size_t alignment) {
    transom_type type = 0;
    check(transom_type_create(name, size, alignment, &type));
    return type;
  });
}

}  // namespace transom::python
