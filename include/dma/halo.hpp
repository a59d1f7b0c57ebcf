#pragma once

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/dma/detail/plan_field.hpp>
#include <transom/dma/op.hpp>
#include <transom/export.hpp>
#include <transom/layout/grid.hpp>
#include <transom/layout/mesh.hpp>
#include <transom/layout/view.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace transom {

class Engine;
class HaloField;
class StreamEngine;

namespace detail {

/// A writable view, buffer or contiguous range: no owning temporary, and no list of fields.
template <class R>
concept FieldArray =
    !std::is_const_v<ViewedElement<R>> && !std::same_as<ViewedElement<R>, HaloField>;

/// Anything but one list of fields, so that `erase_field` can say what is wrong with a field.
template <class... Fields>
concept FieldPack =
    !(sizeof...(Fields) == 1 && (std::convertible_to<Fields, std::span<const HaloField>> && ...));

}  // namespace detail

/// A field with its type erased, for exchanges whose number of fields is known only at run time.
/// It owns nothing.
class HaloField {
 public:
  /// Refers to any array that `Halo::start` takes.
  template <detail::FieldArray R>
  HaloField(R&& array) noexcept : array_(detail::typed_view(std::forward<R>(array))) {}

 private:
  friend detail::Access;
  explicit HaloField(const detail::TypedView& array) noexcept : array_(array) {}
  [[nodiscard]] const detail::TypedView& inside() const noexcept { return array_; }

  detail::TypedView array_;
};

namespace detail {

template <class R>
[[nodiscard]] HaloField erase_field(R&& field) noexcept {
  if constexpr (std::is_constructible_v<HaloField, R>) {
    return HaloField(std::forward<R>(field));
  } else {
    constexpr bool is_pointer = std::is_pointer_v<std::remove_cvref_t<R>>;
    constexpr bool is_const = requires { requires std::is_const_v<ViewedElement<R>>; };
    static_assert(!is_pointer, "a pointer has no length. Give std::span(pointer, count)");
    static_assert(!is_const, "a field must not be const, as the halo writes its ghosts");
    static_assert(is_pointer || is_const,
                  "a field is a view, or a buffer or contiguous range that is no temporary");
    return View<std::byte>();
  }
}

}  // namespace detail

/// One Grid, or those of staggered fields: in braces, or in a range such as a vector.
class Grids {
 public:
  /// The grid of all fields.
  template <std::size_t N>
  Grids(const Grid<N>& grid) : grids_{detail::erase(grid)} {}

  /// With more than one grid, each exchange has one field for each, in this order.
  template <std::size_t N>
  Grids(std::initializer_list<Grid<N>> grids) : Grids(std::span(grids)) {}

  /// The same for a range.
  template <std::ranges::range R>
  requires requires(std::ranges::range_value_t<R> grid) { detail::erase(grid); }
  Grids(const R& grids) {
    for (const auto& grid : grids) grids_.push_back(detail::erase(grid));
  }

 private:
  friend detail::Access;
  explicit Grids(const detail::GridDescriptor& grid) : grids_{grid} {}
  explicit Grids(std::vector<detail::GridDescriptor> grids) : grids_(std::move(grids)) {}
  [[nodiscard]] const std::vector<detail::GridDescriptor>& inside() const noexcept {
    return grids_;
  }

  std::vector<detail::GridDescriptor> grids_;
};

/// The options of a Halo.
struct HaloOptions {
  /// If given, the halo reserves its message buffers when you create it, for cells of this many
  /// bytes summed over all fields and levels. A lack of memory then shows in the constructor, on
  /// every rank. If ranks differ, the largest value applies. Otherwise exchanges size the buffers.
  std::optional<std::size_t> cell_bytes{};
};

/// A plan for filling ghost cells from the ranks that own them, and for adding them back.
///
/// A *field* is an array on this rank: a buffer, a range or a view. It is either flat, with one
/// element for each cell, or a view with the grid's extents (or the mesh's count) and any strides.
/// One more axis at the end gives each cell several values, called *levels*. Each exchange may use
/// other arrays and types, but all ranks must give the same types and levels in the same order.
///
/// The halo allocates its message buffers in the first exchange, and again whenever a message is
/// larger than any before. No other exchange allocates. A reduction counts as an exchange.
///
/// The constructors are collective. All ranks must make the same exchanges, but an exchange waits
/// only for the neighbours. Only one thread at a time may use a halo. It keeps the engine's area
/// alive, but not the engine.
class TRANSOM_EXPORT Halo {
 public:
  /// Plans exchanges of host memory on a grid, or on staggered grids, whose fields still share one
  /// message to each neighbour. Throws InvalidArgument on every rank, naming a rank and an axis, if
  /// a grid does not fit the area or another rank's grid.
  Halo(const Engine& engine, const Grids& grids, const HaloOptions& options = {});

  /// Plans exchanges of host memory on a mesh. Throws InvalidArgument on every rank, naming the
  /// index, if a ghost has no owner, a cell has two, or two cells have the same place in a field.
  Halo(const Engine& engine, const Mesh& mesh, const HaloOptions& options = {});

  /// Plans exchanges of any kind of memory, enqueued in the engine's stream. Needs `transom::cuda`.
  Halo(const StreamEngine& engine, const Grids& grids, const HaloOptions& options = {});

  /// The same for a mesh.
  Halo(const StreamEngine& engine, const Mesh& mesh, const HaloOptions& options = {});

  Halo(Halo&& other) noexcept;
  Halo& operator=(Halo&& other) noexcept;

  /// Not collective. A neighbour that goes on to another exchange gets a PeerError.
  ~Halo();

  /// `start`, and then `finish`.
  template <class... Fields>
  requires detail::FieldPack<Fields...>
  void exchange(Fields&&... fields) {
    exchange(std::span<const HaloField>(erase(std::forward<Fields>(fields)...)));
  }

  /// The same for a list of fields.
  void exchange(std::span<const HaloField> fields);

  /// Starts sending the fields' outer cells. Until `finish`, you must not change those cells or use
  /// the ghosts. If a field does not match the halo, it throws InvalidArgument before anything is
  /// sent, and you may call it again. If the buffers cannot grow, it throws OutOfMemory and the
  /// halo cannot be used again. On a stream, an exchange that grows the buffers waits for the
  /// stream.
  template <class... Fields>
  requires detail::FieldPack<Fields...>
  void start(Fields&&... fields) {
    start(std::span<const HaloField>(erase(std::forward<Fields>(fields)...)));
  }

  /// The same for a list of fields, which is copied.
  void start(std::span<const HaloField> fields);

  /// `start_reduce`, and then `finish`.
  template <class... Fields>
  requires detail::FieldPack<Fields...>
  void reduce(Op op, Fields&&... fields) {
    reduce(op, std::span<const HaloField>(erase(std::forward<Fields>(fields)...)));
  }

  /// The same for a list of fields.
  void reduce(Op op, std::span<const HaloField> fields);

  /// Starts the reverse of an exchange, which combines every ghost into the cell that it mirrors.
  /// The order is fixed, so results repeat bit for bit. Ghosts keep their values, and those beyond
  /// a wall are ignored. You must not change the ghosts until `finish`, but only `finish` touches
  /// the owned cells.
  ///
  /// Elements are of a type that `Engine::accumulate` takes, or a `std::array` of such. It fails as
  /// `start` does, and throws InvalidArgument if a type lacks the operation.
  template <class... Fields>
  requires detail::FieldPack<Fields...>
  void start_reduce(Op op, Fields&&... fields) {
    start_reduce(op, std::span<const HaloField>(erase(std::forward<Fields>(fields)...)));
  }

  /// The same for a list of fields, which is copied.
  void start_reduce(Op op, std::span<const HaloField> fields);

  /// Completes the exchange or the reduction that was started. Throws InvalidArgument if a
  /// neighbour gave other types or levels or another operation, and PeerError if a neighbour has
  /// destroyed its halo or is in `MPI_Finalize`. The halo cannot be used after that.
  void finish();

  /// The other ranks that this one sends cells to or receives cells from, in ascending order.
  [[nodiscard]] std::vector<int> neighbours() const;

  /// The bytes in one cell of the widest exchange so far. It is at least `HaloOptions::cell_bytes`,
  /// or 64 if that was not given. Later exchanges may be wider.
  [[nodiscard]] std::size_t cell_bytes() const;

 private:
  template <class... Fields>
  [[nodiscard]] static std::array<HaloField, sizeof...(Fields)> erase(Fields&&... fields) {
    static_assert(sizeof...(Fields) > 0, "an exchange or a reduction needs a field");
    return {detail::erase_field(std::forward<Fields>(fields))...};
  }

  [[nodiscard]] detail::PlanImpl& state() const;

  std::unique_ptr<detail::PlanImpl> state_;
};

}  // namespace transom
