/// \file
/// Buffers and distributed arrays, and this rank's access to their memory.
#include "python/area.hpp"
#include "python/module.hpp"
#include "python/view.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace transom::python {
namespace {

using Buffer = Handle<transom_buffer, transom_buffer_destroy>;
using Array = Handle<transom_array, transom_array_destroy>;
using Shape = std::vector<std::ptrdiff_t>;

/// Host memory that NumPy can make an array of.
struct Bytes {
  void* first;
  std::size_t count;
  nb::object owner;
  std::shared_ptr<void> mapping{};
};

int export_bytes(PyObject* self, Py_buffer* buffer, int flags) {
  if (!nb::inst_ready(self)) return PyBuffer_FillInfo(buffer, self, nullptr, 0, 0, flags);
  const Bytes& bytes = *nb::inst_ptr<Bytes>(self);
  return PyBuffer_FillInfo(buffer, self, bytes.first, static_cast<Py_ssize_t>(bytes.count), 0,
                           flags);
}

/// Negative extents wrap around, and the area refuses them on all ranks.
std::vector<std::size_t> extents_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

template <class Owner>
View view_owned_by(nb::pointer_and_handle<Owner> owner) {
  require_not_closing(owner.p->activity());
  View view;
  view.owner = nb::borrow(owner.h);
  view.area = &owner.p->activity();
  return view;
}

std::unique_ptr<Buffer> allocate(const Area& area, transom_type type, const Shape& shape,
                                 const char* name, std::ptrdiff_t alignment, bool column_major) {
  const transom_buffer_options options{name, static_cast<std::size_t>(alignment), column_major, {}};
  auto buffer = handle_in<Buffer>(area);
  Call(area.activity(), Call::Kind::collective)(transom_allocate, area.get(), type,
                                                static_cast<int>(shape.size()),
                                                extents_of(shape).data(), &options, buffer->out());
  return buffer;
}

/// The array is a contiguous NumPy array.
std::unique_ptr<Buffer> expose(const Area& area, nb::handle array, const char* name,
                               bool column_major) {
  const View memory = writable_view_of(array, {"expose"}, "the array");
  const transom_view& layout = memory.layout;
  const transom_buffer_options options{name, 0, column_major, {}};
  auto buffer = handle_in<Buffer>(area);
  buffer->kept.push_back(memory.owner);
  area.activity().is_all_direct = false;
  Call(area.activity(), Call::Kind::collective)(
      transom_expose, area.get(), const_cast<void*>(layout.data), layout.type, layout.dimensions,
      +layout.extents, &options, buffer->out());
  return buffer;
}

nb::tuple allocate_on_heap(const Area& area, transom_type type, std::ptrdiff_t count,
                           const char* name, std::ptrdiff_t alignment) {
  const transom_buffer_options options{name, static_cast<std::size_t>(alignment), 0, {}};
  auto buffer = handle_in<Buffer>(area);
  transom_heap_handle handle{};
  Call(area.activity())(transom_heap_allocate, area.get(), type, static_cast<std::size_t>(count),
                        &options, &handle, buffer->out());
  return nb::make_tuple(std::move(buffer), nb::bytes(&handle, sizeof handle));
}

nb::tuple open_on_heap(const Area& area, const nb::bytes& words, transom_type type) {
  transom_heap_handle handle{};
  std::memcpy(&handle, words.data(), std::min(words.size(), sizeof handle));
  auto buffer = handle_in<Buffer>(area);
  int rank = 0;
  Call(area.activity())(transom_heap_open, area.get(), &handle, type, &rank, buffer->out());
  return nb::make_tuple(std::move(buffer), rank);
}

View part_on(nb::pointer_and_handle<Buffer> buffer, int rank) {
  View view = view_owned_by(buffer);
  check(transom_buffer_on(buffer.p->get(), rank, &view.layout));
  return view;
}

Bytes own_bytes(nb::pointer_and_handle<Buffer> buffer, int rank) {
  Bytes bytes{nullptr, part_on(buffer, rank).bytes(), nb::borrow(buffer.h)};
  check(transom_buffer_data(buffer.p->get(), &bytes.first));
  return bytes;
}

/// Closing the area unmaps another rank's part, and no array could be told. So it is mapped again.
Bytes peer_bytes(nb::pointer_and_handle<Buffer> buffer, int rank) {
  Bytes bytes{nullptr, part_on(buffer, rank).bytes(), nb::borrow(buffer.h)};
  check(transom_buffer_span(buffer.p->get(), rank, &bytes.first));
  if (bytes.count == 0) return bytes;
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(bytes.first) % static_cast<std::size_t>(getpagesize());
  const std::size_t length = offset + bytes.count;
  void* const again =
      mremap(static_cast<std::byte*>(bytes.first) - offset, 0, length, MREMAP_MAYMOVE);
  if (again == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  bytes.mapping = {again, [length](void* first) { munmap(first, length); }};
  bytes.first = static_cast<std::byte*>(again) + offset;
  return bytes;
}

/// This rank's part of a device buffer, as an object with `__dlpack__`.
nb::ndarray<nb::array_api> own_tensor(nb::pointer_and_handle<Buffer> buffer, int rank, int device,
                                      std::uint8_t code) {
  const View own = part_on(buffer, rank);
  void* first = nullptr;
  std::size_t size = 0;
  check(transom_buffer_data(buffer.p->get(), &first));
  check(transom_type_size(own.layout.type, &size));
  std::array<std::int64_t, TRANSOM_MAX_DIMENSIONS> strides{};
  for (std::size_t axis = 0; axis < own.axes(); ++axis)
    strides[axis] = own.layout.strides[axis] / static_cast<std::int64_t>(size);
  return {first,
          own.axes(),
          own.layout.extents,
          buffer.h,
          strides.data(),
          {code, static_cast<std::uint8_t>(8 * size), 1},
          nb::device::cuda::value,
          device};
}

std::unique_ptr<Array> distribute(const Area& area, transom_type type, const Shape& shape,
                                  const std::vector<int>& ranks, const char* name) {
  transom_array_options options{name, {}, 0, {}};
  std::copy_n(ranks.begin(), std::min(ranks.size(), std::size(options.ranks)), options.ranks);
  auto array = handle_in<Array>(area);
  Call(area.activity(), Call::Kind::collective)(transom_array_create, area.get(), type,
                                                static_cast<int>(shape.size()),
                                                extents_of(shape).data(), &options, array->out());
  return array;
}

/// Each result has an entry for as many axes as an array can have.
void bind_arrays(nb::module_& module) {
  using Self = nb::pointer_and_handle<Array>;
  module.def("distribute", distribute);
  nb::class_<Array>(module, "Array", nb::is_final())
      .def("whole",
           [](Self array) {
             View view = view_owned_by(array);
             check(transom_array_view(array.p->get(), &view.layout));
             return view;
           })
      .def("local",
           [](Self array) {
             View view = view_owned_by(array);
             void* first = nullptr;
             check(transom_array_local(array.p->get(), &view.layout, &first));
             return nb::make_tuple(view, Bytes{first, view.bytes(), view.owner});
           })
      .def("ranks",
           [](const Array& array) {
             std::vector<int> ranks(TRANSOM_MAX_DIMENSIONS);
             check(transom_array_ranks(array.get(), ranks.data()));
             return ranks;
           })
      .def("block",
           [](const Array& array, int rank) {
             std::vector<std::size_t> start(TRANSOM_MAX_DIMENSIONS);
             std::vector<std::size_t> extent(TRANSOM_MAX_DIMENSIONS);
             check(transom_array_block(array.get(), rank, start.data(), extent.data()));
             return nb::make_tuple(start, extent);
           })
      .def("owner", [](const Array& array, Shape position) {
        position.resize(TRANSOM_MAX_DIMENSIONS);
        int rank = 0;
        check(transom_array_owner(array.get(), extents_of(position).data(), &rank));
        return rank;
      });
}

}  // namespace

void bind_memory(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(export_bytes)}, {0, nullptr}}};
  // NOLINTNEXTLINE(bugprone-unused-raii)
  nb::class_<Bytes>(module, "Bytes", nb::is_final(), nb::type_slots(slots.data()));

  module.def("allocate", allocate);
  module.def("expose", expose);
  module.def("allocate_on_heap", allocate_on_heap);
  module.def("open_on_heap", open_on_heap);
  nb::class_<Buffer>(module, "Buffer", nb::is_final())
      .def("on", part_on)
      .def("own_bytes", own_bytes)
      .def("peer_bytes", peer_bytes)
      .def("own_tensor", own_tensor)
      .def("window", [](const Buffer& buffer, int rank) {
        Call call(buffer.activity());
        MPI_Win window = MPI_WIN_NULL;
        MPI_Aint displacement = 0;
        call(transom_buffer_window, buffer.get(), rank, &window, &displacement);
        return nb::make_tuple(MPI_Win_c2f(window), displacement);
      });
  bind_arrays(module);
}

}  // namespace transom::python
