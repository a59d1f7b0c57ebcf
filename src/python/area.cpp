#include "python/area.hpp"

#include "python/module.hpp"

#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <span>

namespace transom::python {
namespace {

std::unique_ptr<Area> host_area(MPI_Fint comm, bool allows_any_thread, int route,
                                int progress_thread, int checks, bool huge_pages,
                                std::int64_t heap_bytes, double timeout, int placement,
                                const std::vector<unsigned>& nodes) {
  const transom_area_options options{route,
                                     progress_thread,
                                     checks,
                                     huge_pages ? 1 : 0,
                                     static_cast<std::size_t>(heap_bytes),
                                     timeout,
                                     placement,
                                     static_cast<std::int32_t>(nodes.size()),
                                     nodes.data(),
                                     {}};
  auto area = std::make_unique<Area>(std::make_shared<Activity>());
  area->activity().allows_any_thread = allows_any_thread;
  Call call(area->activity());
  call(transom_area_create_fortran, comm, &options, area->out());
  int size = 0;
  transom_route taken = TRANSOM_ROUTE_SHARED;
  call(transom_area_size, area->get(), &size);
  for (int rank = 0; rank < size && taken == TRANSOM_ROUTE_SHARED; ++rank)
    call(transom_area_route, area->get(), rank, &taken);
  area->activity().is_all_direct = taken == TRANSOM_ROUTE_SHARED;
  return area;
}

std::unique_ptr<Area> device_area(const Area& host, int ordering, bool cuda_aware_mpi,
                                  std::int64_t staging_bytes, double gate_timeout) {
  const transom_device_area_options options{
      ordering, cuda_aware_mpi ? 1 : 0, static_cast<std::size_t>(staging_bytes), gate_timeout, {}};
  auto area = handle_in<Area>(host);
  Call(host.activity(), Call::Kind::collective)(transom_device_area_create, host.get(), &options,
                                                area->out());
  return area;
}

/// A method that returns the one result of a function of the C interface.
template <class Result, transom_status (*Function)(const transom_area*, Result*),
          Call::Kind Kind = Call::Kind::local>
Result ask(const Area& area) {
  Result result{};
  Call(area.activity(), Kind)(Function, area.get(), &result);
  return result;
}

std::vector<int> node_ranks(const Area& area) {
  Call call(area.activity());
  const int* ranks = nullptr;
  int count = 0;
  call(transom_area_node_ranks, area.get(), &ranks, &count);
  return {ranks, ranks + count};
}

nb::list make_signals(const Area& area, std::int64_t count) {
  // A count that cannot be right goes to the area too, which then refuses it on all ranks.
  constexpr std::int64_t most = std::int64_t{1} << 28;
  std::vector<transom_signal*> made(count > 0 && count < most ? static_cast<std::size_t>(count)
                                                              : 1);
  Call(area.activity(), Call::Kind::collective)(
      transom_signals_create, area.get(),
      count < most ? static_cast<std::size_t>(count) : PTRDIFF_MAX, made.data());
  nb::list signals;
  for (transom_signal* const one : std::span(made).first(static_cast<std::size_t>(count))) {
    auto signal = handle_in<Signal>(area);
    *signal->out() = one;
    signals.append(std::move(signal));
  }
  return signals;
}

}  // namespace

void bind_areas(nb::module_& module) {
  nb::class_<Signal>(module, "Signal", nb::is_final(),  // NOLINT(bugprone-unused-raii)
                     "A 64-bit counter on each rank, which starts at 0 and never resets.\n\n"
                     "An engine adds to it on any rank, and waits for it on its own.");

  module.def("host_area", host_area);
  nb::class_<Area>(module, "Area", nb::is_final())
      .def("device_area", device_area)
      .def("rank", ask<int, transom_area_rank>)
      .def("size", ask<int, transom_area_size>)
      .def("device", ask<int, transom_area_device>)
      .def("use_nearest_device", ask<int, transom_use_nearest_device, Call::Kind::collective>)
      .def("node_ranks", node_ranks)
      .def("signals", make_signals)
      .def("route",
           [](const Area& area, int rank) {
             transom_route route{};
             Call(area.activity())(transom_area_route, area.get(), rank, &route);
             return static_cast<int>(route);
           })
      .def("statistics",
           [](const Area& area) {
             const auto all = ask<transom_statistics, transom_area_statistics>(area);
             return std::vector{all.bytes_in_use,  all.peak_bytes, all.bytes_reserved, all.windows,
                                all.staging_bytes, all.heap_bytes, all.heap_free};
           })
      .def("collectives_begun", [](const Area& area) { return area.activity().collectives_begun; })
      .def("withdraw",
           [](const Area& area) {
             Call(area.activity(), Call::Kind::collective)(transom_area_withdraw, area.get());
           })
      .def("trim",
           [](const Area& area) {
             Call(area.activity(), Call::Kind::collective)(transom_area_trim, area.get());
           })
      .def("close", [](const Area& area) {
        Call(area.activity(), Call::Kind::close)(transom_area_close, area.get());
      });
}

}  // namespace transom::python
