#pragma once

#include <transom/dma/detail/grid_descriptor.hpp>
#include <transom/dma/detail/plan_field.hpp>
#include <transom/export.hpp>
#include <transom/layout/box.hpp>
#include <transom/layout/view.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace transom {

class Engine;
class StreamEngine;

/// A plan for moving an array from one division among the ranks to another, as the transposes of a
/// parallel FFT do. Each rank *has* one box of the array, and *wants* one.
///
/// The plan moves any local arrays: buffers, ranges or views. An array is either flat and
/// row-major, or a view with its box's extents and any strides, which is how axes are permuted. One
/// more axis at the end gives each cell several values. Each run may use other arrays and types,
/// but all ranks must give the same type. The plan sizes its buffers by its widest run so far.
///
/// The constructors are collective. All ranks must make the same runs, but a run waits only for the
/// ranks that this one shares cells with. Only one thread at a time may use a plan. It keeps the
/// engine's area alive, but not the engine.
class TRANSOM_EXPORT Redistribution {
 public:
  /// Plans runs on host memory, for an array of 1 to 4 axes. Either box may be empty, and ranks may
  /// want the same cells. Throws InvalidArgument on every rank, naming a cell, if two ranks have
  /// that cell, or if a rank wants it and none has it.
  template <std::size_t N>
  Redistribution(const Engine& engine, const Box<N>& want, const Box<N>& have)
      : Redistribution(engine, detail::erase(want, have)) {}

  /// Plans runs on any kind of memory, enqueued in the engine's stream. Needs `transom::cuda`.
  template <std::size_t N>
  Redistribution(const StreamEngine& engine, const Box<N>& want, const Box<N>& have)
      : Redistribution(engine, detail::erase(want, have)) {}

  Redistribution(Redistribution&& other) noexcept;
  Redistribution& operator=(Redistribution&& other) noexcept;

  /// Not collective. A neighbour that goes on to another run gets a PeerError.
  ~Redistribution();

  /// `start`, and then `finish`.
  template <class To, class From>
  void run(To&& to, From&& from) {
    check_types<To, From>();
    run_typed(detail::typed_view(std::forward<To>(to)),
              detail::typed_view(std::forward<From>(from)));
  }

  /// Starts to fill `to`, which holds the box that this rank wants, from all ranks' `from`. The two
  /// may share memory. Until `finish`, you must not change `from` or use `to`. It fails as
  /// `Halo::start` does.
  template <class To, class From>
  void start(To&& to, From&& from) {
    check_types<To, From>();
    start_typed(detail::typed_view(std::forward<To>(to)),
                detail::typed_view(std::forward<From>(from)));
  }

  /// Completes `to`. It fails as `Halo::finish` does.
  void finish();

 private:
  friend detail::Untyped;
  Redistribution(const Engine& engine, const detail::BoxPair& boxes);
  Redistribution(const StreamEngine& engine, const detail::BoxPair& boxes);

  template <class To, class From>
  static constexpr void check_types() {
    using T = detail::ViewedElement<To>;
    static_assert(!std::is_const_v<T>, "the destination of a redistribution must not be const");
    static_assert(std::is_same_v<const T, const detail::ViewedElement<From>>,
                  "both arrays of a redistribution must have the same type of element");
  }

  void run_typed(const detail::TypedView& to, const detail::TypedView& from);
  void start_typed(const detail::TypedView& to, const detail::TypedView& from);
  [[nodiscard]] detail::PlanImpl& state() const;

  std::unique_ptr<detail::PlanImpl> state_;
};

}  // namespace transom
