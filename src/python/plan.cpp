/// \file
/// Halos and redistributions.
#include "python/engine.hpp"
#include "python/module.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory_resource>

namespace transom::python {
namespace {

/// Keeps the arrays of a run alive: until its end, or on a stream until the stream has passed that.
template <class T, void (*Destroy)(T*), transom_status (*Finish)(T*)>
class Plan {
 public:
  explicit Plan(const Engine& engine)
      : handle(engine.state->handle.area()),
        stream_engine_(engine.state->is_on_stream() ? engine.state : nullptr) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() {
    if (stream_engine_) handle.kept.push_back(stream_engine_->stream_owner);
  }

  [[nodiscard]] Consumer consumer(const char* call) const {
    return stream_engine_ ? stream_engine_->consumer(call) : Consumer{call, &handle.activity()};
  }

  /// Runs the plan on `arrays`, by the function for a whole run or by that for its first half.
  template <class Function, class... Arguments>
  void run(bool finishes, std::span<const View> arrays, Function whole, Function first_half,
           Arguments... arguments) {
    if (finishes && !stream_engine_)  // nothing uses the arrays afterwards
      return Call(handle.activity(), user_)(whole, handle.get(), arguments...);
    PendingRequests::Released released;
    Call call(handle.activity(), user());
    const std::size_t earlier = handle.kept.size();
    for (const View& array : arrays) handle.kept.push_back(array.owner);
    try {
      call(finishes ? whole : first_half, handle.get(), arguments...);
    } catch (const nb::python_error&) {
      // A whole run may be refused by a neighbour, when its first kernel is already in the stream.
      if (!finishes && !call.may_have_left_requests()) handle.kept.resize(earlier);
      throw;
    }
    bytes_ = 0;
    for (const View& array : arrays) bytes_ += array.bytes();
    if (finishes) release_arrays(call, released);
  }

  void finish() {
    PendingRequests::Released released;
    Call call(handle.activity(), user());
    call(Finish, handle.get());
    release_arrays(call, released);
  }

  Handle<T, Destroy> handle;

 private:
  /// Lets go of the arrays of a run that has finished, once a stream has passed it.
  void release_arrays(Call& call, PendingRequests::Released& released) {
    if (stream_engine_) {
      transom_request end{};
      call(transom_stream_record, stream_engine_->handle.get(), &end);
      nb::list arrays;
      for (const nb::object& array : handle.kept) arrays.append(array);
      const Footprint footprint{arrays.ptr(), bytes_};
      stream_engine_->pending.add(end, {std::move(arrays)}, footprint, -1);
      stream_engine_->pending.prune(call, released);
    }
    std::ranges::move(handle.kept, std::back_inserter(released));
    handle.kept.clear();
  }

  [[nodiscard]] User& user() noexcept { return stream_engine_ ? stream_engine_->user : user_; }

  std::shared_ptr<EngineState> stream_engine_;
  User user_;
  std::size_t bytes_ = 0;  // of the arrays of this run
};

using Halo = Plan<transom_halo, transom_halo_destroy, transom_halo_finish>;
using Redistribution =
    Plan<transom_redistribution, transom_redistribution_destroy, transom_redistribution_finish>;

/// Calls `create` with the engine, these arguments, and the place for a handle. The plan is then
/// constructed in `place`.
template <class AnyPlan, class Create, class... Arguments>
void build(AnyPlan* place, const Engine& engine, Create create, Arguments... arguments) {
  EngineState& state = *engine.state;
  std::remove_pointer_t<decltype(place->handle.out())> made = nullptr;
  Call(state.handle.activity(), Call::Kind::collective, &state.user)(create, state.handle.get(),
                                                                     arguments..., &made);
  *(new (place) AnyPlan(engine))->handle.out() = made;
}

/// Copies a sequence of integers, or as many as fit, and returns its length.
template <class T, std::size_t N>
int copy_axes(nb::handle sequence, T (&axes)[N]) {
  const auto given = nb::cast<std::vector<std::make_signed_t<T>>>(sequence);
  std::copy_n(given.begin(), std::min(given.size(), N), axes);
  return static_cast<int>(given.size());
}

void on_grids(Halo* halo, const Engine& engine, const nb::list& given, std::ptrdiff_t cell_bytes) {
  std::vector<transom_grid> grids;
  for (const nb::handle one : given) {
    transom_grid& grid = grids.emplace_back();
    grid.dimensions = copy_axes(one.attr("interior"), grid.interior);
    copy_axes(one.attr("ranks"), grid.ranks);
    copy_axes(one.attr("periodic"), grid.periodic);
    copy_axes(one.attr("width"), grid.width);
    copy_axes(one.attr("width_above"), grid.width_above);
    grid.has_width_above = 1;
    grid.column_major = nb::cast<bool>(one.attr("column_major"));
    grid.faces_only = nb::cast<bool>(one.attr("faces_only"));
  }
  const transom_halo_options options{static_cast<std::size_t>(cell_bytes), {}};
  build(halo, engine, transom_halo_create, grids.data(), grids.size(), &options);
}

/// Each list is a range with a step of 1, or a flat and contiguous NumPy array of the mesh's own.
void on_mesh(Halo* halo, const Engine& engine, const nb::tuple& lists, std::ptrdiff_t cells,
             std::ptrdiff_t cell_bytes) {
  transom_mesh mesh{};
  mesh.cells = static_cast<std::size_t>(cells);
  const auto read = [&](std::size_t number, transom_indices& indices, std::int64_t& first) {
    const nb::object list = lists[number];
    indices.count = nb::len(list);
    if (PyRange_Check(list.ptr())) {
      first = nb::cast<std::int64_t>(list.attr("start"));
    } else {
      const View array = view_of(list, {"a mesh"});
      indices.data = array.layout.data;
      indices.type = array.layout.type;
    }
  };
  read(0, mesh.owned, mesh.first_owned);
  read(1, mesh.ghosts, mesh.first_ghost);
  read(2, mesh.owned_at, mesh.first_owned_at);
  read(3, mesh.ghosts_at, mesh.first_ghost_at);
  const transom_halo_options options{static_cast<std::size_t>(cell_bytes), {}};
  build(halo, engine, transom_halo_create_mesh, &mesh, &options);
}

/// It is a reduction if it is given an operation.
void run_halo(Halo& halo, const nb::tuple& given, nb::handle op, bool finishes) {
  std::array<std::byte, 4 * (sizeof(View) + sizeof(transom_view))> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<View> fields(&memory);
  std::pmr::vector<transom_view> layouts(&memory);
  fields.reserve(given.size());
  layouts.reserve(given.size());
  for (const nb::handle field : given) {
    fields.push_back(writable_view_of(field, halo.consumer("a halo"), "a field"));
    layouts.push_back(fields.back().layout);
  }
  if (op.is_none()) {
    halo.run(finishes, fields, transom_halo_exchange, transom_halo_start, layouts.data(),
             layouts.size());
  } else {
    halo.run(finishes, fields, transom_halo_reduce, transom_halo_start_reduce,
             op_of(nb::cast<int>(op)), layouts.data(), layouts.size());
  }
}

std::vector<int> neighbours_of(const Halo& halo) {
  const int* ranks = nullptr;
  int count = 0;
  check(transom_halo_neighbours(halo.handle.get(), &ranks, &count));
  return {ranks, ranks + count};
}

void between_boxes(Redistribution* plan, const Engine& engine, nb::handle want, nb::handle have) {
  std::array<transom_box, 2> boxes{};
  const int dimensions = copy_axes(want.attr("start"), boxes[0].start);
  copy_axes(want.attr("extent"), boxes[0].extent);
  copy_axes(have.attr("start"), boxes[1].start);
  copy_axes(have.attr("extent"), boxes[1].extent);
  build(plan, engine, transom_redistribution_create, dimensions, &boxes[0], &boxes[1]);
}

void run_redistribution(Redistribution& plan, nb::handle to, nb::handle from, bool finishes) {
  const Consumer consumer = plan.consumer("a redistribution");
  const std::array arrays{writable_view_of(to, consumer, "the destination"),
                          view_of(from, consumer)};
  require_same_dtype(consumer.call, arrays[0].layout.type, arrays[1].layout.type);
  plan.run(finishes, arrays, transom_redistribution_run, transom_redistribution_start,
           &arrays[0].layout, &arrays[1].layout);
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::class_<Halo>(module, "Halo")
      .def("__init__", on_grids)
      .def("__init__", on_mesh)
      .def(
          "exchange",
          [](Halo& halo, const nb::args& fields) { run_halo(halo, fields, nb::none(), true); },
          "Fills the ghosts of all fields, with one message to each neighbour.")
      .def("_run", run_halo, nb::arg(), nb::arg().none(), nb::arg())
      .def("finish", &Halo::finish, "Completes the exchange or the reduction that was started.")
      .def("neighbours", neighbours_of,
           "The other ranks that this one exchanges cells with, ascending.");

  nb::class_<Redistribution>(module, "Redistribution", nb::is_final())
      .def("__init__", between_boxes)
      .def("run", run_redistribution, nb::arg().none(), nb::arg().none(), nb::arg())
      .def("finish", &Redistribution::finish);
}

}  // namespace transom::python
