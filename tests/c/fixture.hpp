/// \file
/// What the tests of the C interface have in common. They reach the library only through it.
#pragma once

#include <transom/transom.h>

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace transom::test::c {

using Ints = std::vector<int>;
using Sizes = std::vector<std::size_t>;

/// The place of a call, for its failures.
struct Here {
  Here(const char* in = __builtin_FILE(), int at = __builtin_LINE()) : file(in), line(at) {}
  const char* file;
  int line;
};

inline void ok(transom_status status, Here here = {}) {
  if (status != TRANSOM_SUCCESS) ADD_FAILURE_AT(here.file, here.line) << transom_error_message();
}

inline void fails(transom_status expected, transom_status status, std::string_view part,
                  Here here = {}) {
  const std::string_view message = status == TRANSOM_SUCCESS ? "" : transom_error_message();
  if (status != expected || !message.starts_with("transom: ") ||
      message.find(part) == std::string_view::npos) {
    ADD_FAILURE_AT(here.file, here.line) << "expected status " << expected << " and \"" << part
                                         << "\", not " << status << " and \"" << message << '"';
  }
}

inline void refused(transom_status status, std::string_view part, Here here = {}) {
  fails(TRANSOM_ERROR_INVALID_ARGUMENT, status, part, here);
}

/// `needs<0, 2>(call, a, b, c)` expects a refusal with null in the place of `a`, and of `c`.
template <std::size_t... Places, class... Parameters>
void needs(transom_status (*call)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  const auto without = [&]<std::size_t Place>(Here here) {
    std::tuple<Parameters...> all(arguments...);
    std::get<Place>(all) = nullptr;
    refused(std::apply(call, all), "null", here);
  };
  (without.template operator()<Places>({__PRETTY_FUNCTION__, Places}), ...);
}

struct Destroy {
  void operator()(transom_area* it) const { transom_area_destroy(it); }
  void operator()(transom_buffer* it) const { transom_buffer_destroy(it); }
  void operator()(transom_signal* it) const { transom_signal_destroy(it); }
  void operator()(transom_array* it) const { transom_array_destroy(it); }
  void operator()(transom_engine* it) const { transom_engine_destroy(it); }
  void operator()(transom_mailbox* it) const { transom_mailbox_destroy(it); }
  void operator()(transom_halo* it) const { transom_halo_destroy(it); }
  void operator()(transom_redistribution* it) const { transom_redistribution_destroy(it); }
};

/// Owns a handle, and passes for it.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() { reset(); }

  operator Handle*() const { return handle_; }
  Handle** out() { return &handle_; }
  void reset() { Destroy()(std::exchange(handle_, nullptr)); }

 private:
  Handle* handle_ = nullptr;
};

/// A view that passes for its address, and whose parts are views too.
struct Side : transom_view {
  Side() : transom_view{} {}
  operator const transom_view*() const { return this; }

  [[nodiscard]] Side shape(const Sizes& lengths, Here here = {}) const {
    Side part = *this;
    ok(transom_view_shape(&part, static_cast<int>(lengths.size()), lengths.data()), here);
    return part;
  }

  [[nodiscard]] Side slice(int axis, std::size_t start, std::size_t count, std::ptrdiff_t step = 1,
                           Here here = {}) const {
    Side part = *this;
    ok(transom_view_slice(&part, axis, start, count, step), here);
    return part;
  }

  [[nodiscard]] Side box(const Sizes& start, const Sizes& extent, Here here = {}) const {
    Side part = *this;
    ok(transom_view_box(&part, start.data(), extent.data()), here);
    return part;
  }

  [[nodiscard]] Side permute(const Ints& order, Here here = {}) const {
    Side part = *this;
    ok(transom_view_permute(&part, order.data()), here);
    return part;
  }

  [[nodiscard]] Side select(int axis, const Ints& list, int base = 0, Here here = {}) const {
    Side part = *this;
    ok(transom_view_select(&part, axis, list.data(), TRANSOM_INT32, list.size()), here);
    part.indices.base = base;
    return part;
  }

  /// A copy with one member changed by hand.
  template <class Member>
  [[nodiscard]] Side with(Member transom_view::*member, std::type_identity_t<Member> value) const {
    Side changed = *this;
    changed.*member = value;
    return changed;
  }

  [[nodiscard]] Side with_axis(int axis, std::size_t extent, std::ptrdiff_t stride) const {
    Side changed = *this;
    changed.extents[axis] = extent;
    changed.strides[axis] = stride;
    return changed;
  }

  [[nodiscard]] Sizes lengths() const { return {extents, extents + dimensions}; }
  [[nodiscard]] Ints steps() const { return {strides, strides + dimensions}; }
};

inline Side own(const void* data, transom_type type, std::size_t count, Here here = {}) {
  Side view;
  ok(transom_view_of(data, type, count, &view), here);
  return view;
}

inline Side own(const Ints& values) { return own(values.data(), TRANSOM_INT32, values.size()); }

inline Side on(const transom_buffer* buffer, int rank, Here here = {}) {
  Side view;
  ok(transom_buffer_on(buffer, rank, &view), here);
  return view;
}

template <class T = int>
T* data_of(const transom_buffer* buffer) {
  void* data = nullptr;
  ok(transom_buffer_data(buffer, &data));
  return static_cast<T*>(data);
}

inline Ints ints_of(const transom_buffer* buffer, std::size_t count) {
  return {data_of(buffer), data_of(buffer) + count};
}

inline Ints count_from(int first, std::size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// The value of an enumeration that C allows and no name has.
template <class Enumeration>
Enumeration unnamed(int value) {
  Enumeration result;
  std::memcpy(&result, &value, sizeof(result));
  return result;
}

/// An area on all ranks, which the tests share, an engine, and a ring of ranks.
class WithHandles : public ::testing::Test {
 protected:
  WithHandles() { ok(transom_engine_create(area, dma.out())); }
  void TearDown() override { fence(); }

  void fence(Here here = {}) { ok(transom_fence(dma), here); }

  /// For a collective to which only the last rank has given what C++ cannot express.
  void refused_on_last(transom_status status, std::string_view part, Here here = {}) const {
    rank == last ? refused(status, part, here)
                 : fails(TRANSOM_ERROR_PEER, status, "with invalid arguments", here);
  }

  static Owned<transom_buffer> allocate_in(transom_area* in, const Sizes& extents,
                                           transom_type type = TRANSOM_INT32,
                                           const transom_buffer_options* options = nullptr) {
    Owned<transom_buffer> buffer;
    ok(transom_allocate(in, type, static_cast<int>(extents.size()), extents.data(), options,
                        buffer.out()));
    return buffer;
  }

  Owned<transom_buffer> allocate(const Sizes& extents, transom_type type = TRANSOM_INT32) {
    return allocate_in(area, extents, type);
  }

  static Owned<transom_signal> signal_in(transom_area* in) {
    Owned<transom_signal> signal;
    ok(transom_signals_create(in, 1, signal.out()));
    return signal;
  }

  /// What a view of `count` integers holds.
  Ints fetch(const transom_view* from, std::size_t count, Here here = {}) {
    Ints values(count, -1);
    ok(transom_get(dma, own(values), from, nullptr), here);
    ok(transom_flush(dma), here);
    return values;
  }

  static transom_area* shared_area() {
    static Owned<transom_area> shared;
    if (shared == nullptr) {
      transom_area_options options{};
      options.heap_bytes = heap_bytes;
      ok(transom_area_create(MPI_COMM_WORLD, &options, shared.out()));
    }
    return shared;
  }

  static int of_world(int (*ask)(MPI_Comm, int*)) {
    int answer = 0;
    ask(MPI_COMM_WORLD, &answer);
    return answer;
  }

  static constexpr std::size_t heap_bytes = std::size_t{1} << 16U;

  transom_area* const area = shared_area();
  Owned<transom_engine> dma;
  const int rank = of_world(MPI_Comm_rank);
  const int size = of_world(MPI_Comm_size);
  const std::size_t me = static_cast<std::size_t>(rank);
  const std::size_t ranks = static_cast<std::size_t>(size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  const int last = size - 1;
};

}  // namespace transom::test::c
