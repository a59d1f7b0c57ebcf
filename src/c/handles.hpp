/// \file
/// What the handles of areas, buffers, signals, distributed arrays and engines point to.
#pragma once

#include "c/collective.hpp"
#include "c/device.hpp"
#include "c/index_lists.hpp"
#include "c/types.hpp"

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

namespace transom::detail::c {

/// One rank's part of a buffer.
struct BufferPart {
  GlobalPtr ptr;
  std::size_t count;
};

/// A time limit, in which 0 is none.
[[nodiscard]] std::chrono::nanoseconds limit_of(double seconds);

}  // namespace transom::detail::c

struct transom_area {
  /// Throws InvalidArgument, naming `call`, if this is a device area.
  [[nodiscard]] transom::WindowArea& on_host(const char* call) const;

  std::shared_ptr<transom::WindowArea> host;
  std::unique_ptr<transom::detail::c::DeviceArea> device{};
};

struct transom_buffer {
  /// Throws if `rank` has no part, or if the area is closed and that is another rank.
  [[nodiscard, gnu::always_inline]] transom::detail::c::BufferPart part(int rank) const {
    if (on_heap) [[unlikely]] {
      return part_on_heap(rank);
    }
    const transom::detail::GlobalPtr ptr = allocation->ptr(rank);
    return {ptr, allocation->part(rank).count};
  }
  [[nodiscard]] transom::detail::c::BufferPart part_on_heap(int rank) const;

  struct OnHeap {
    std::shared_ptr<transom::WindowArea> area;
    transom::detail::HeapAddress address;
  };

  transom::detail::Untyped::Buffer allocation;  ///< Null if it only stands for a heap's buffer.
  transom_type type;
  std::size_t element_size;
  std::optional<OnHeap> on_heap{};

  std::size_t dimensions = 1;
  bool column_major = false;
  /// None if it is flat. Otherwise this rank's, or if the ranks differ, each one's in turn.
  std::vector<std::size_t> extents{};
};

struct transom_signal {
  transom::Signal signal;
};

struct transom_array {
  /// The axis of `distribution` that stands for one of the application's.
  [[nodiscard]] std::size_t stored_axis(std::size_t axis) const noexcept {
    return column_major ? distribution.dimensions - 1 - axis : axis;
  }

  transom::detail::Distribution distribution;
  bool column_major;
  transom_buffer blocks;  ///< All of one size.
};

struct transom_engine {
  /// These throw InvalidArgument, naming `call`, if the engine is of the other kind.
  [[nodiscard]] const transom::Engine& on_host(const char* call) const;
  [[nodiscard]] transom::Engine& on_host(const char* call);
  [[nodiscard]] transom::detail::c::DeviceEngine& on_stream(const char* call) const;

  /// Calls `visit` with the engine, of whichever kind.
  template <class Visit>
  auto visit(Visit visit) {
    return host ? visit(*host) : visit(*stream);
  }

  std::shared_ptr<const transom::WindowArea> area;
  transom::detail::c::IndexLists
      lists{};  // before the engine, whose destructor waits for their uses
  std::optional<transom::Engine> host{};
  std::unique_ptr<transom::detail::c::DeviceEngine> stream{};
};
