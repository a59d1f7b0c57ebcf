#include "c/view.hpp"
#include "core/util/arithmetic.hpp"

#include <bit>

namespace transom::detail::c {
namespace {

BufferOptions buffer_options_of(const transom_buffer_options& options) {
  BufferOptions converted{.name = options.name != nullptr ? options.name : ""};
  if (options.alignment != 0) converted.alignment = options.alignment;
  return converted;
}

/// A count that the area refuses, on all ranks, if the extents have no product.
std::size_t count_of(std::span<const std::size_t> extents) {
  const auto negative = std::ranges::find_if(extents, [](auto one) { return as_given(one) < 0; });
  return checked_product(extents).value_or(negative != extents.end() ? *negative : PTRDIFF_MAX);
}

/// Collective. The extents of this rank if all have the same, and otherwise those of each in turn.
std::vector<std::size_t> gather_extents(const WindowArea& area, std::span<const std::size_t> own) {
  Engine engine(area);
  std::vector<std::size_t> bounds(own.begin(), own.end());
  for (const std::size_t extent : own) bounds.push_back(~extent);
  engine.all_reduce(bounds, Op::max);
  const auto is_least = [](std::size_t most, std::size_t inverse) { return most == ~inverse; };
  const std::span most = std::span(bounds).first(own.size());
  if (std::ranges::equal(most, std::span(bounds).last(own.size()), is_least))
    return {own.begin(), own.end()};

  std::vector<std::size_t> all(own.size() * static_cast<std::size_t>(area.size()));
  std::ranges::copy(own, all.begin() + std::ssize(own) * area.rank());
  engine.all_reduce(all, Op::max);
  return all;
}

/// Collective. `make` ends the checks, and allocates or exposes the memory. A flat buffer costs
/// what it does in C++.
template <class Make>
void make_buffer(const transom_area& area, transom_type type, int dimensions,
                 const std::size_t* extents, const transom_buffer_options* given_options,
                 transom_buffer** buffer, Make make) {
  ArgumentChecks checks(*area.host);
  transom_buffer*& place = result(buffer);
  const auto options = options_or_defaults(given_options, "transom_buffer_options");
  const std::span shape =
      given(extents, axis_count(dimensions, 0, TRANSOM_MAX_DIMENSIONS, "a buffer"), "the extents");
  const bool column_major = options.column_major != 0 && shape.size() > 1;

  // The ranks compare the names of their types, and so find out that their axes differ too.
  ElementType element = type_of(type).element;
  if (shape.size() != 1)
    element.name << " in " << shape.size() << (column_major ? " column-major axes" : " axes");
  transom_buffer made{make(count_of(shape), element, buffer_options_of(options), checks),
                      type,
                      element.size,
                      {},
                      shape.size(),
                      column_major};
  if (shape.size() > 1) made.extents = gather_extents(*area.host, shape);
  place = new transom_buffer(std::move(made));
}

/// What a transom_heap_handle holds. C++ has the type in the handle's own.
struct TypedHeapAddress {
  HeapAddress address;
  std::uint64_t type_id;
};

const Allocation& collective_allocation(const char* call, const transom_buffer* buffer) {
  if (!given(buffer, "a buffer").on_heap) return *buffer->allocation;
  throw InvalidArgument(concat(call, " does not take a buffer of a heap"));
}

}  // namespace
}  // namespace transom::detail::c

using namespace transom::detail;
using namespace transom::detail::c;

BufferPart transom_buffer::part_on_heap(int rank) const {
  const HeapAddress& address = on_heap->address;
  if (rank != address.rank) {
    throw transom::InvalidArgument(concat("a buffer in the heap of rank ", address.rank,
                                          " has no part on rank ", rank,
                                          buffer_note(allocation.get())));
  }
  return {allocation ? heap_ptr(*allocation)
                     : Untyped::locate(on_heap->area->heap(), address, element_size),
          address.count};
}

transom_status transom_allocate(transom_area* area, transom_type type, int dimensions,
                                const size_t* extents, const transom_buffer_options* options,
                                transom_buffer** buffer) {
  return guarded([&] {
    make_buffer(given(area, "an area"), type, dimensions, extents, options, buffer,
                [&](std::size_t count, const ElementType& element,
                    const transom::BufferOptions& how, ArgumentChecks& checks) {
                  checks.passed();
                  return area->device ? area->device->allocate(count, element, how)
                                      : Untyped::allocate(*area->host, count, element, how);
                });
  });
}

transom_status transom_expose(transom_area* area, void* data, transom_type type, int dimensions,
                              const size_t* extents, const transom_buffer_options* options,
                              transom_buffer** buffer) {
  return guarded([&] {
    make_buffer(given(area, "an area"), type, dimensions, extents, options, buffer,
                [&](std::size_t count, const ElementType& element,
                    const transom::BufferOptions& how, ArgumentChecks& checks) {
                  transom::WindowArea& host = area->on_host("expose");
                  const std::array flat{count};
                  check_strides(address_of(data), element.size, flat,
                                std::array<std::ptrdiff_t, 1>{1}, element.size);
                  if (count != 0 && address_of(data) % element.alignment != 0) {
                    throw transom::InvalidArgument(
                        concat("expose was given an array of ", type_of(type).name(),
                               " that is not aligned to ", element.alignment, " bytes"));
                  }
                  checks.passed();
                  return Untyped::expose(host, dense_view({address_of(data)}, flat, element.size),
                                         element, how.name);
                });
  });
}

void transom_buffer_destroy(transom_buffer* buffer) { delete buffer; }

transom_status transom_buffer_on(const transom_buffer* buffer, int rank, transom_view* view) {
  return guarded([&] {
    const std::size_t count = given(buffer, "a buffer").part(rank).count;
    transom_view& made = result(view);
    if (const std::size_t axes = buffer->dimensions; axes == 1) [[likely]] {
      set_dense_layout(made, buffer->type, buffer->element_size, std::span(&count, 1), false);
    } else {
      std::span<const std::size_t> shape = buffer->extents;
      if (shape.size() > axes) shape = shape.subspan(axes * static_cast<std::size_t>(rank), axes);
      set_dense_layout(made, buffer->type, buffer->element_size, shape, buffer->column_major);
    }
    made.buffer = buffer;
    made.rank = rank;
  });
}

transom_status transom_buffer_data(const transom_buffer* buffer, void** data) {
  return guarded([&] {
    const int rank = given(buffer, "a buffer").on_heap ? buffer->on_heap->address.rank
                                                       : buffer->allocation->area_info().rank;
    const GlobalPtr own = buffer->part(rank).ptr;
    if (!own.local) throw_not_local("data", own.buffer, own.rank);
    result(data) = to_pointer(own.address);
  });
}

transom_status transom_buffer_span(const transom_buffer* buffer, int rank, void** data) {
  return guarded(
      [&] { result(data) = to_pointer(collective_allocation("span", buffer).mapped(rank)); });
}

transom_status transom_buffer_window(const transom_buffer* buffer, int rank, MPI_Win* window,
                                     MPI_Aint* displacement) {
  return guarded([&] {
    const Allocation& memory = collective_allocation("window", buffer);
    auto results = std::tie(result(window), result(displacement));
    static_cast<void>(buffer->part(rank));
    results = std::pair(memory.native_window(), memory.displacement(rank));
  });
}

transom_status transom_heap_allocate(transom_area* area, transom_type type, size_t count,
                                     const transom_buffer_options* options,
                                     transom_heap_handle* handle, transom_buffer** buffer) {
  return guarded([&] {
    transom_buffer*& made = result(buffer);
    const ElementType& element = type_of(type).element;
    const auto block = Untyped::allocate(
        given(area, "an area").on_host("a heap").heap(), count, element,
        buffer_options_of(options_or_defaults(options, "transom_buffer_options")));
    const HeapAddress address = heap_address(*block);
    made = new transom_buffer{block, type, element.size, {{area->host, address}}};
    if (handle != nullptr)
      *handle = std::bit_cast<transom_heap_handle>(TypedHeapAddress{address, element.id()});
  });
}

transom_status transom_heap_open(transom_area* area, const transom_heap_handle* handle,
                                 transom_type type, int* rank, transom_buffer** buffer) {
  return guarded([&] {
    const auto typed = std::bit_cast<TypedHeapAddress>(given(handle, "a heap's handle"));
    const HeapAddress& address = typed.address;
    const Type& wanted = type_of(type);
    const std::size_t size = wanted.size();
    if (address.heap != 0 && typed.type_id != wanted.element.id()) {
      throw transom::InvalidArgument(concat("a heap's handle was opened for elements of ",
                                            wanted.name(), ", but its buffer has another type"));
    }
    static_cast<void>(
        Untyped::locate(given(area, "an area").on_host("a heap").heap(), address, size));
    auto results = std::tie(result(rank), result(buffer));
    results = std::pair(address.rank, new transom_buffer{{}, type, size, {{area->host, address}}});
  });
}
