#include "python/engine.hpp"

#include "python/module.hpp"

namespace transom::python {
namespace {

using Released = PendingRequests::Released;

struct Request {
  transom_request request{};
  std::shared_ptr<EngineState> engine{};  // null if it was complete at once
  PendingRequests::Serial serial = 0;
  nb::object stream_engine{};  // which a device buffer must still find, to export itself in order
};

nb::handle complete_request;  // which all such requests share

/// Whether a put is only a few stores.
bool is_brief(const EngineState& engine, const View& far, const View& near) noexcept {
  constexpr std::size_t most_elements = 256;
  return engine.handle.activity().is_all_direct && !engine.is_on_stream() &&
         far.layout.buffer != nullptr && near.size() <= most_elements &&
         near.layout.type <= TRANSOM_DOUBLE_COMPLEX;
}

/// Calls `function` on the engine, with these arguments and then the place for a request. The
/// memory of both views then lasts as long as that request may use it.
template <class Function, class... Arguments>
nb::object submit(const Engine& engine, View& far, View& near, Function function,
                  Arguments... arguments) {
  EngineState& state = *engine.state;
  Released released;
  transom_request request{};
  Call call(state.handle.activity(), state.user);
  state.pending.prune(call, released);
  try {
    // Releasing the GIL would cost more than a short copy, and let a busy thread keep it for long.
    if (std::is_same_v<Function, decltype(&transom_put)> && is_brief(state, far, near)) {
      call.at_once(function, state.handle.get(), arguments..., &request);
    } else {
      call(function, state.handle.get(), arguments..., &request);
    }
  } catch (const nb::python_error&) {
    if (call.may_have_left_requests()) {
      for (const nb::object& used : {far.owner, far.indices, near.owner, near.indices})
        state.handle.kept.push_back(used);
    }
    throw;
  }
  if (is_complete(request)) return nb::borrow(complete_request);
  const Footprint footprint = footprint_of(near);
  // A buffer need not outlive the requests on it, so they do not delay its reuse.
  const auto memory_of = [](View& view) {
    return view.area == nullptr ? std::move(view.owner) : nb::object();
  };
  const auto serial = state.pending.add(
      request, {memory_of(far), std::move(far.indices), memory_of(near), std::move(near.indices)},
      footprint, far.layout.buffer != nullptr ? far.layout.rank : -1);
  return nb::cast(Request{request, engine.state, serial,
                          state.is_on_stream() ? nb::find(engine) : nb::object()});
}

struct Sides {
  Sides(const Engine& engine, const char* call, nb::handle destination, nb::handle source)
      : to(writable_view_of(destination, engine.state->consumer(call), "the destination")),
        from(view_of(source, engine.state->consumer(call))) {
    require_same_dtype(call, to.layout.type, from.layout.type);
  }

  View to;
  View from;
};

const transom_signal* handle_of(const Signal* signal) {
  return signal != nullptr ? signal->get() : nullptr;
}

nb::object put(const Engine& engine, nb::handle to, nb::handle from, const Signal* signal) {
  Sides sides(engine, "put", to, from);
  return submit(engine, sides.to, sides.from, transom_put, &sides.to.layout, &sides.from.layout,
                handle_of(signal));
}

nb::object get(const Engine& engine, nb::handle to, nb::handle from) {
  Sides sides(engine, "get", to, from);
  return submit(engine, sides.from, sides.to, transom_get, &sides.to.layout, &sides.from.layout);
}

nb::object copy(const Engine& engine, nb::handle to, nb::handle from) {
  Sides sides(engine, "copy", to, from);
  return submit(engine, sides.to, sides.from, transom_copy, &sides.to.layout, &sides.from.layout);
}

nb::object accumulate(const Engine& engine, nb::handle to, nb::handle from, int op,
                      const Signal* signal) {
  Sides sides(engine, "accumulate", to, from);
  return submit(engine, sides.to, sides.from, transom_accumulate, &sides.to.layout,
                &sides.from.layout, op_of(op), handle_of(signal));
}

// In the next three, a value is a NumPy array without axes.

nb::object put_value(const Engine& engine, nb::handle to, nb::handle value, const Signal* signal) {
  Sides sides(engine, "put_value", to, value);
  return submit(engine, sides.to, sides.from, transom_put_value, &sides.to.layout,
                sides.from.layout.data, handle_of(signal));
}

nb::object accumulate_value(const Engine& engine, nb::handle to, nb::handle value, int op,
                            const Signal* signal) {
  Sides sides(engine, "accumulate_value", to, value);
  return submit(engine, sides.to, sides.from, transom_accumulate_value, &sides.to.layout,
                sides.from.layout.data, op_of(op), handle_of(signal));
}

/// Calls `function` on the engine, with these arguments.
template <class Function, class... Arguments>
void call_engine(const Engine& engine, Function function, Arguments... arguments) {
  EngineState& state = *engine.state;
  Call(state.handle.activity(), state.user)(function, state.handle.get(), arguments...);
}

/// It replaces `value` by what the target held.
void update(const Engine& engine, nb::handle target, nb::handle value, nb::handle expected) {
  const char* const call = expected.is_none() ? "fetch_add" : "compare_exchange";
  const Sides sides(engine, call, target, value);
  void* const word = const_cast<void*>(sides.from.layout.data);
  if (expected.is_none())
    return call_engine(engine, transom_fetch_add, &sides.to.layout, word, word);
  const Sides comparison(engine, call, target, expected);
  call_engine(engine, transom_compare_exchange, &sides.to.layout, comparison.from.layout.data, word,
              word);
}

void all_reduce(const Engine& engine, nb::handle values, int op) {
  EngineState& state = *engine.state;
  const View view = writable_view_of(values, state.consumer("all_reduce"), "the array");
  const transom_op checked_op = op_of(op);
  Call(state.handle.activity(), Call::Kind::collective, &state.user)(
      transom_all_reduce, state.handle.get(), &view.layout, checked_op);
}

/// Runs a function that may complete all requests.
void complete_by(const Engine& engine, transom_status (*function)(transom_engine*), Call::Kind kind,
                 bool completes) {
  EngineState& state = *engine.state;
  Released released;
  Call call(state.handle.activity(), kind, &state.user);
  call(function, state.handle.get());
  if (completes) state.pending.release_all(released);
}

transom_stream stream_at(std::uintptr_t address) {
  return reinterpret_cast<transom_stream>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// `stream` is the number of a stream engine's stream, and `owner` the object behind that.
void make_engine(Engine* engine, const Area& area, nb::handle stream, nb::handle owner) {
  auto state = std::make_shared<EngineState>(area);
  if (stream.is_none()) {
    Call(area.activity())(transom_engine_create, area.get(), state->handle.out());
  } else {
    state->stream = nb::borrow(stream);
    state->handle.kept.push_back(state->stream_owner = nb::borrow(owner));
    Call(area.activity())(transom_stream_engine_create, area.get(),
                          stream_at(nb::cast<std::uintptr_t>(stream)), state->handle.out());
  }
  new (engine) Engine{std::move(state)};
}

/// Calls a function of a request, and releases its arrays if `is_done` is nonzero after that.
template <class Function, class... Arguments>
void call_request(const Request& request, const int& is_done, Function function,
                  Arguments... arguments) {
  static Activity no_area;
  if (!request.engine) return Call{no_area}(function, &request.request, arguments...);
  EngineState& state = *request.engine;
  Released released;
  Call call(state.handle.activity(), state.user);
  call(function, &request.request, arguments...);
  if (is_done != 0) state.pending.release(request.serial, released);
}

void bind_requests(nb::module_& module) {
  nb::class_<Request>(module, "Request", nb::is_final(),
                      "One put, get or accumulate. You need not keep it, or wait for it.")
      .def(
          "test",
          [](const Request& request) {
            int is_done = 0;
            call_request(request, is_done, transom_request_test, &is_done);
            return is_done != 0;
          },
          "Whether the request is complete. Makes progress on it.")
      .def(
          "wait", [](const Request& request) { call_request(request, 1, transom_request_wait); },
          "Returns once a put's data is in the target's memory, or a get's has arrived.")
      .def(
          "wait_source",
          [](const Request& request) { call_request(request, 0, transom_request_wait_source); },
          "Returns once a put's source may be overwritten.");
  complete_request = nb::cast(Request()).release();
}

std::uint64_t signal_count(std::int64_t count) {
  if (count < 0) raise("InvalidArgument", "cannot wait for " + std::to_string(count) + " signals");
  return static_cast<std::uint64_t>(count);
}

void flush_rank(const Engine& engine, int rank) {
  EngineState& state = *engine.state;
  Released released;
  Call call(state.handle.activity(), state.user);
  call(transom_flush_rank, state.handle.get(), rank);
  state.pending.release_to(rank, released);
}

void bind_signalling(nb::class_<Engine>& engines) {
  using namespace nb::literals;
  engines
      .def(
          "notify",
          [](const Engine& engine, int rank, const Signal& signal) {
            call_engine(engine, transom_notify, rank, signal.get());
          },
          "rank"_a, "signal"_a,
          "Adds 1 to `signal` on `rank`, after all this engine's earlier requests to that rank.")
      .def(
          "wait",
          [](const Engine& engine, const Signal& signal, std::int64_t count) {
            call_engine(engine, transom_wait, signal.get(), signal_count(count));
          },
          "signal"_a, "count"_a,
          "Waits until this rank's counter is at least `count`, and the data before those signals\n"
          "is visible. A stream engine makes its stream's later work wait for that.")
      .def(
          "test",
          [](const Engine& engine, const Signal& signal, std::int64_t count) {
            int has_arrived = 0;
            call_engine(engine, transom_test, signal.get(), signal_count(count), &has_arrived);
            return has_arrived != 0;
          },
          "signal"_a, "count"_a, "If `wait` would not block, does the same and returns True.")
      .def(
          "fence",
          [](const Engine& engine) {
            complete_by(engine, transom_fence, Call::Kind::collective,
                        !engine.state->is_on_stream());
          },
          "Completes the earlier requests of all ranks, and makes earlier stores visible.\n"
          "Collective. A stream engine makes its stream's later work wait for that.")
      .def(
          "progress", [](const Engine& engine) { call_engine(engine, transom_progress); },
          "Sends this engine's batched requests, and processes other ranks' requests once.");
}

}  // namespace

void bind_engines(nb::module_& module) {
  using namespace nb::literals;
  bind_requests(module);
  nb::class_<Engine> engines(module, "Engine");
  bind_signalling(engines);
  engines.def("__init__", make_engine, "area"_a, "stream"_a.none(), "owner"_a.none())
      .def(
          "put", put, "to"_a.none(), "source"_a.none(), "signal"_a = nb::none(),
          nb::sig("def put(self, to: Any, source: Any, signal: Signal | None = None) -> Request"),
          "Copies `source`, which is on this rank, into `to`, which is on any rank, and then adds\n"
          "1 to `signal` there. Both have one dtype, and one shape unless either is flat. Do not\n"
          "change `source` until the request is complete.")
      .def("get", get, "to"_a.none(), "source"_a.none(),
           nb::sig("def get(self, to: Any, source: Any) -> Request"),
           "Copies `source`, which is on any rank, into `to`, which is on this rank. Do not use "
           "`to`\n"
           "until the request is complete.")
      .def("_copy", copy, "to"_a.none(), "source"_a.none())
      .def("_accumulate", accumulate, "to"_a.none(), "source"_a.none(), "op"_a, "signal"_a.none())
      .def("_put_value", put_value, "to"_a, "value"_a, "signal"_a.none())
      .def("_accumulate_value", accumulate_value, "to"_a, "value"_a, "op"_a, "signal"_a.none())
      .def("_update", update, "target"_a, "value"_a, "expected"_a.none())
      .def("_all_reduce", all_reduce, "values"_a.none(), "op"_a)
      .def(
          "_flush",
          [](const Engine& engine) { complete_by(engine, transom_flush, Call::Kind::local, true); })
      .def("_flush_rank", flush_rank)
      .def("_synchronize",
           [](const Engine& engine) {
             complete_by(engine, transom_synchronize, Call::Kind::local, true);
           })
      .def("_precede", [](const Engine& engine, std::uintptr_t stream) {
        call_engine(engine, transom_stream_precede, stream_at(stream));
      });
}

}  // namespace transom::python
