/// \file
/// The calls of an engine that take views.
#include "c/array.hpp"
#include "c/direction.hpp"

#include <bit>
#include <cstring>

namespace transom::detail::c {
namespace {

/// A view that is one run of bytes, in a buffer or in host memory.
struct Run {
  GlobalPtr ptr;
  std::size_t bytes;
};

/// Finds the run of a flat view of elements of that size. It returns false for any other view, and
/// for an invalid one, whose error the general path then reports.
[[gnu::always_inline]] inline bool find_run(const transom_view& view, std::size_t size, Run& run) {
  const auto offset = static_cast<std::size_t>(view.offset);
  const std::size_t count = view.dimensions == 0 ? 1 : view.extents[0];
  if ((view.indices.type | view.reserved | view.on_device | (view.dimensions & ~1)) != 0 ||
      view.array != nullptr || (count != 1 && view.strides[0] != as_given(size)) ||
      __builtin_mul_overflow(count, size, &run.bytes) || as_given(run.bytes) < 0) {
    return false;
  }
  if (view.buffer == nullptr) {
    run.ptr = {.address = address_of(view.data) + offset};
    return view.data != nullptr;
  }
  const BufferPart part = view.buffer->part(view.rank);
  run.ptr = copy_by_fields(part.ptr);
  run.ptr.address += offset;
  const bool is_whole = (size & (size - 1)) == 0 ? (offset & (size - 1)) == 0 : offset % size == 0;
  return view.type == view.buffer->type && is_whole && count <= part.count &&
         offset <= part.count * size - run.bytes;
}

/// A copy between two runs takes the engine's inline paths. One word is one element there, so that
/// it can join a stream of small puts.
template <class Copy>
[[gnu::always_inline]] inline bool copy_runs(const transom_view& to, const transom_view& from,
                                             const transom_buffer* far, Copy copy) {
  Run written;
  Run read;
  if (far == nullptr || to.type != from.type || !find_run(to, far->element_size, written) ||
      !find_run(from, far->element_size, read) || written.bytes != read.bytes) {
    return false;
  }
  const auto as = [&]<class T>(T /*element*/, std::size_t count) __attribute__((always_inline)) {
    copy(flat_view<T>(written.ptr, count), flat_view<const T>(read.ptr, count));
  };
  if (read.bytes == 8) {
    as(std::array<std::byte, 8>(), 1);
  } else if (read.bytes == 4) {
    as(std::array<std::byte, 4>(), 1);
  } else {
    as(std::byte(), read.bytes);
  }
  return true;
}

/// Whether a view has no axis or one with one entry, and nothing else that needs a closer look.
[[gnu::always_inline]] inline bool is_one_element(const transom_view& view) noexcept {
  return (view.indices.type | view.reserved | view.on_device) == 0 && view.array == nullptr &&
         (view.dimensions == 1 ? view.extents[0] == 1 : view.dimensions == 0);
}

/// Puts one element of 4 or 8 bytes if that is only a store. It calls nothing and cannot throw, so
/// its caller needs no frame. It returns false in any other case, and for invalid arguments.
[[gnu::always_inline]] inline bool store_at(const transom_engine* engine,
                                            const transom_buffer& buffer, int rank,
                                            std::size_t offset, const void* value,
                                            transom_request* request) noexcept {
  if (engine == nullptr || !engine->host || buffer.on_heap) return false;
  const Allocation& memory = *buffer.allocation;
  const unsigned nearby = static_cast<unsigned>(rank) - memory.direct->first;
  if (nearby >= memory.direct->count || !Untyped::is_direct(*engine->host, memory)) return false;

  const RankExtent& part = memory.part(rank);
  const std::size_t size = buffer.element_size;
  if ((offset & (size - 1)) != 0 || offset >= part.count * size) return false;
  std::byte* const place = to_pointer(memory.direct_bases[nearby] + part.offset + offset);
  if (size == 8) {
    std::memmove(place, value, 8);
  } else if (size == 4) {
    std::memmove(place, value, 4);
  } else {
    return false;
  }
  if (request != nullptr) request->words[0] = request->words[1] = request->words[2] = 0;
  return true;
}

/// The same for the element of a view.
[[gnu::always_inline]] inline bool store_element(const transom_engine* engine,
                                                 const transom_view* to, const void* value,
                                                 transom_request* request) noexcept {
  return to != nullptr && is_one_element(*to) && to->buffer != nullptr &&
         to->buffer->type == to->type &&
         store_at(engine, *to->buffer, to->rank, static_cast<std::size_t>(to->offset), value,
                  request);
}

void store(transom_request* place, const Request& request) noexcept {
  if (place == nullptr) return;
  *place = Access::inside(request) != nullptr ? std::bit_cast<transom_request>(request)
                                              : transom_request{};
}

const Signal* signal_of(const transom_signal* signal) noexcept {
  return signal != nullptr ? &signal->signal : nullptr;
}

Request submit(transom_engine& engine, const Transfer& transfer) {
  return engine.host ? Untyped::submit(*engine.host, transfer) : engine.stream->submit(transfer);
}

[[gnu::noinline]] Request submit(transom_engine& engine, const TransferMode& mode,
                                 const transom_view& to, const transom_view& from,
                                 const transom_signal* arrived) {
  require_same_type(mode.name, to.type, from.type);
  const auto operand = [&](const transom_view& view) {
    return operand_of(mode.name, view, engine.lists);
  };
  return engine.lists.during([&] {
    const bool gets = mode.kind == TransferKind::get;
    const transom_view& far = gets ? from : to;
    if (far.array == nullptr) {
      Transfer transfer{mode, operand(to), operand(from), signal_of(arrived)};
      gets ? run_forwards(transfer.from, transfer.to, engine.lists)
           : run_forwards(transfer.to, transfer.from, engine.lists);
      return submit(engine, transfer);
    }
    if (arrived != nullptr) {
      throw InvalidArgument(concat(mode.name, " cannot signal the owners of a distributed array. ",
                                   "Use notify, or a fence"));
    }
    return submit_distributed(engine.on_host("a distributed array"), mode, far,
                              operand(gets ? to : from));
  });
}

Transfer transfer_of_value(const TransferMode& mode, const transom_view& to, const void* value,
                           const transom_signal* arrived) {
  const auto one = [size = type_of(to.type).size()](const GlobalPtr& ptr) {
    ViewDescriptor element;
    element.ptr = copy_by_fields(ptr);
    element.element_size = size;
    element.dimensions = element.extents[0] = 1;
    element.strides[0] = as_given(size);
    return element;
  };
  return {mode, one(only_element(mode.name, to)),
          one({address_of(&given(static_cast<const std::byte*>(value), "a value"))}),
          signal_of(arrived)};
}

[[gnu::noinline]] transom_status put_any(transom_engine* engine, const transom_view* to,
                                         const transom_view* from, const transom_signal* arrived,
                                         transom_request* request) noexcept {
  return guarded([&]() __attribute__((always_inline)) {
    std::optional<Engine>& host = given(engine, "an engine").host;
    const transom_view& far = given(to, "the destination");
    const transom_view& near = given(from, "the source");
    const auto put = [&](const auto& written, const auto& read) __attribute__((always_inline)) {
      store(request, arrived != nullptr ? host->put(written, read, arrived->signal, CallSite())
                                        : host->put(written, read, CallSite()));
    };
    if (!host || !copy_runs(far, near, far.buffer, put))
      store(request, submit(*engine, put_mode, far, near, arrived));
  });
}

[[gnu::noinline]] transom_status put_any_value(transom_engine* engine, const transom_view* to,
                                               const void* value, const transom_signal* arrived,
                                               transom_request* request) noexcept {
  return guarded([&] {
    store(request,
          submit(given(engine, "an engine"),
                 transfer_of_value(put_value_mode, given(to, "the destination"), value, arrived)));
  });
}

/// Calls `copy` with the two views of a flat put or get: in the buffer, and of the caller's memory.
template <class Copy>
[[gnu::noinline]] transom_status with_flat_views(const char* call, const transom_buffer* buffer,
                                                 int rank, std::size_t index, const void* data,
                                                 std::size_t count, Copy copy) noexcept {
  transom_view far;
  transom_view near;
  const transom_status status = guarded([&] {
    const std::size_t extent = given(buffer, "a buffer").part(rank).count;
    if (count > extent || index > extent - count)
      throw_out_of_range(call, buffer->part(rank).ptr.buffer, rank, 0, extent, index, count);
    for (transom_view* const view : {&far, &near})
      set_dense_layout(*view, buffer->type, buffer->element_size, std::span(&count, 1), false);
    far.buffer = buffer;
    far.rank = rank;
    far.offset = as_given(index * buffer->element_size);
    near.data = data;
  });
  return status == TRANSOM_SUCCESS ? copy(far, near) : status;
}

void fetch_and_update(const char* call, transom_engine* engine, const transom_view* target,
                      const void* operand, std::optional<const void*> expected, void* held) {
  Engine& host = given(engine, "an engine").on_host(call);
  const Type& type = type_of(given(target, "a view").type);
  if (type.data_type > DataType::uint64) {
    throw InvalidArgument(
        concat(call, " takes only integers of 4 or 8 bytes, but was given ", type.name()));
  }
  const auto update = [&]<class Word>(Word word) {
    const auto load = [&](const void* value) {
      std::memcpy(&word, &given(static_cast<const std::byte*>(value), "a value"), sizeof word);
      return static_cast<std::uint64_t>(word);
    };
    std::byte& place = result(static_cast<std::byte*>(held));
    const AtomicOp how{type.data_type, load(operand),
                       expected ? std::optional(load(*expected)) : std::nullopt};
    word = static_cast<Word>(Untyped::fetch_and_update(host, only_element(call, *target), how));
    std::memcpy(&place, &word, sizeof word);
  };
  if (type.size() == 8) return update(std::uint64_t{});
  type.data_type == DataType::int32 ? update(std::int32_t{}) : update(std::uint32_t{});
}

}  // namespace
}  // namespace transom::detail::c

using namespace transom::detail;
using namespace transom::detail::c;

transom_status transom_put(transom_engine* engine, const transom_view* to, const transom_view* from,
                           const transom_signal* arrived, transom_request* request) {
  if (arrived == nullptr && to != nullptr && from != nullptr && from->type == to->type &&
      from->buffer == nullptr && from->data != nullptr && is_one_element(*from) &&
      store_element(engine, to, static_cast<const std::byte*>(from->data) + from->offset,
                    request)) {
    return TRANSOM_SUCCESS;
  }
  return put_any(engine, to, from, arrived, request);
}

transom_status transom_get(transom_engine* engine, const transom_view* to, const transom_view* from,
                           transom_request* request) {
  return guarded([&] {
    std::optional<transom::Engine>& host = given(engine, "an engine").host;
    const transom_view& near = given(to, "the destination");
    const transom_view& far = given(from, "the source");
    const auto get = [&](const auto& written, const auto& read) __attribute__((always_inline)) {
      store(request, host->get(written, read, CallSite()));
    };
    if (!host || !copy_runs(near, far, far.buffer, get))
      store(request, submit(*engine, get_mode, near, far, nullptr));
  });
}

transom_status transom_put_flat(transom_engine* engine, const transom_buffer* buffer, int rank,
                                size_t index, const void* from, size_t count,
                                const transom_signal* arrived, transom_request* request) {
  std::size_t offset = 0;
  if (count == 1 && arrived == nullptr && buffer != nullptr && from != nullptr &&
      !__builtin_mul_overflow(index, buffer->element_size, &offset) &&
      store_at(engine, *buffer, rank, offset, from, request)) {
    return TRANSOM_SUCCESS;
  }
  return with_flat_views("put", buffer, rank, index, from, count,
                         [=](const transom_view& far, const transom_view& near) {
                           return put_any(engine, &far, &near, arrived, request);
                         });
}

transom_status transom_get_flat(transom_engine* engine, void* to, const transom_buffer* buffer,
                                int rank, size_t index, size_t count, transom_request* request) {
  return with_flat_views("get", buffer, rank, index, to, count,
                         [=](const transom_view& far, const transom_view& near) {
                           return transom_get(engine, &near, &far, request);
                         });
}

transom_status transom_put_value(transom_engine* engine, const transom_view* to, const void* value,
                                 const transom_signal* arrived, transom_request* request) {
  if (arrived == nullptr && value != nullptr && store_element(engine, to, value, request))
    return TRANSOM_SUCCESS;
  return put_any_value(engine, to, value, arrived, request);
}

transom_status transom_accumulate(transom_engine* engine, const transom_view* to,
                                  const transom_view* from, transom_op op,
                                  const transom_signal* arrived, transom_request* request) {
  return guarded([&] {
    constexpr const char* call = "accumulate";
    const Operation operation = operation_of(call, type_of(given(to, "the destination").type), op);
    store(request, submit(given(engine, "an engine"), {call, TransferKind::put, false, operation},
                          *to, given(from, "the source"), arrived));
  });
}

transom_status transom_accumulate_value(transom_engine* engine, const transom_view* to,
                                        const void* value, transom_op op,
                                        const transom_signal* arrived, transom_request* request) {
  return guarded([&] {
    constexpr const char* call = "accumulate_value";
    transom::Engine& host = given(engine, "an engine").on_host(call);
    const Type& type = type_of(given(to, "the destination").type);
    const Transfer transfer = transfer_of_value(
        {call, TransferKind::put, true, operation_of(call, type, op)}, *to, value, arrived);
    store(request, arrived != nullptr ? Untyped::submit(host, transfer)
                   : type.size() == 4 ? Untyped::update<4>(host, transfer)
                   : type.size() == 8 ? Untyped::update<8>(host, transfer)
                                      : Untyped::update<16>(host, transfer));
  });
}

transom_status transom_fetch_add(transom_engine* engine, const transom_view* target,
                                 const void* value, void* held) {
  return guarded([&] { fetch_and_update("fetch_add", engine, target, value, std::nullopt, held); });
}

transom_status transom_compare_exchange(transom_engine* engine, const transom_view* target,
                                        const void* expected, const void* desired, void* held) {
  return guarded(
      [&] { fetch_and_update("compare_exchange", engine, target, desired, expected, held); });
}

transom_status transom_all_reduce(transom_engine* engine, const transom_view* values,
                                  transom_op op) {
  return guarded([&] {
    constexpr const char* call = "all_reduce";
    ArgumentChecks checks(*given(engine, "an engine").area);
    transom::Engine& host = engine->on_host(call);
    const Operation operation = operation_of(call, type_of(given(values, "a view").type), op);
    IndexLists lists;
    const ViewDescriptor operand = operand_of(call, *values, lists);
    checks.passed();
    Untyped::all_reduce(host, operand, operation);
  });
}

transom_status transom_copy(transom_engine* engine, const transom_view* to,
                            const transom_view* from, transom_request* request) {
  return guarded([&] {
    const char* const call = copy_mode.name;
    DeviceEngine& stream = given(engine, "an engine").on_stream(call);
    require_same_type(call, given(to, "the destination").type, given(from, "the source").type);
    store(request, engine->lists.during([&] {
      return stream.copy({copy_mode, operand_of(call, *to, engine->lists),
                          operand_of(call, *from, engine->lists)});
    }));
  });
}

transom_status transom_stream_record(transom_engine* engine, transom_request* request) {
  return guarded(
      [&] { store(&result(request), given(engine, "an engine").on_stream("record").record()); });
}
