#include "c/handles.hpp"
#include "mpi/runtime/installation.hpp"

#include <cmath>

namespace transom::detail::c {
namespace {

static_assert(static_cast<int>(Route::shared) + 1 == TRANSOM_ROUTE_SHARED &&
              static_cast<int>(Route::nccl) + 1 == TRANSOM_ROUTE_NCCL);

std::optional<bool> switch_of(int value, const char* name) {
  if (enumerator(value, TRANSOM_ON, name) == TRANSOM_DEFAULT) return std::nullopt;
  return value == TRANSOM_ON;
}

std::optional<Placement> placement_of(const transom_area_options& options) {
  const std::span nodes = given(
      options.numa_nodes, static_cast<std::size_t>(options.numa_node_count), "the NUMA nodes");
  switch (enumerator(options.placement, TRANSOM_BEST_CAPACITY, "transom_placement")) {
    case TRANSOM_FIRST_TOUCH: return std::nullopt;
    case TRANSOM_NEAREST: return Placement::nearest();
    case TRANSOM_BIND: return Placement::bind({nodes.begin(), nodes.end()});
    case TRANSOM_INTERLEAVE: return Placement::interleave({nodes.begin(), nodes.end()});
    case TRANSOM_PREFER:
      if (nodes.size() == 1) return Placement::prefer(nodes.front());
      throw InvalidArgument(concat("a placement can prefer one NUMA node, not ", nodes.size()));
    default: return Placement::best(static_cast<Merit>(options.placement - TRANSOM_BEST_BANDWIDTH));
  }
}

transom_area* make_area(MPI_Comm comm, const transom_area_options* given_options) {
  const auto options = options_or_defaults(given_options, "transom_area_options");
  WindowAreaOptions converted{
      .progress_thread = switch_of(options.progress_thread, "transom_switch for progress_thread"),
      .heap_bytes = options.heap_bytes,
      .placement = placement_of(options),
      .pages = options.huge_pages != 0 ? Pages::transparent_huge : Pages::ordinary,
      .check = switch_of(options.check, "transom_switch for check")};
  if (enumerator(options.route, TRANSOM_ROUTE_NCCL, "transom_route") != TRANSOM_ROUTE_DEFAULT)
    converted.route = static_cast<Route>(options.route - 1);
  if (options.timeout != 0) converted.timeout = limit_of(options.timeout);
  return new transom_area{std::make_shared<WindowArea>(comm, converted)};
}

/// MPI may abort if it is asked to convert a handle while it is not running. The area then says
/// why.
MPI_Comm comm_of(MPI_Fint comm) {
  if (!is_mpi_running()) return MPI_COMM_NULL;
  require_own_mpi_family();
  MPI_Comm converted = MPI_Comm_f2c(comm);
  return converted != MPI_Comm{} ? converted : MPI_COMM_NULL;
}

const WindowArea& host_of(const transom_area* area) { return *given(area, "an area").host; }

}  // namespace

std::chrono::nanoseconds limit_of(double seconds) {
  constexpr double forever = 1e9;
  if (std::isnan(seconds) || seconds < 0)
    throw InvalidArgument("a timeout cannot be negative, and must be a number");
  return std::chrono::ceil<std::chrono::nanoseconds>(
      std::chrono::duration<double>(seconds < forever ? seconds : 0));
}

}  // namespace transom::detail::c

using namespace transom::detail::c;

transom::WindowArea& transom_area::on_host(const char* call) const {
  if (!device) return *host;
  throw transom::InvalidArgument(
      transom::detail::concat(call, " needs a host area, but was given a device area"));
}

transom_status transom_area_create(MPI_Comm comm, const transom_area_options* options,
                                   transom_area** area) {
  return guarded([&] {
    transom_area*& made = result(area);
    made = make_area(comm, options);
  });
}

transom_status transom_area_create_fortran(MPI_Fint comm, const transom_area_options* options,
                                           transom_area** area) {
  return guarded([&] {
    transom_area*& made = result(area);
    made = make_area(comm_of(comm), options);
  });
}

transom_status transom_device_area_create(const transom_area* host,
                                          const transom_device_area_options* options,
                                          transom_area** area) {
  return guarded([&] {
    require_cuda();
    ArgumentChecks checks(host_of(host));
    transom_area*& made = result(area);
    auto device =
        make_device_area(host->on_host("a device area"),
                         options_or_defaults(options, "transom_device_area_options"), checks);
    made = new transom_area{host->host, std::move(device)};
  });
}

void transom_area_destroy(transom_area* area) { delete area; }

transom_status transom_area_rank(const transom_area* area, int* rank) {
  return guarded([&] { result(rank) = host_of(area).rank(); });
}

transom_status transom_area_size(const transom_area* area, int* size) {
  return guarded([&] { result(size) = host_of(area).size(); });
}

transom_status transom_area_comm(const transom_area* area, MPI_Comm* comm) {
  return guarded([&] { result(comm) = host_of(area).comm(); });
}

transom_status transom_area_node_ranks(const transom_area* area, const int** ranks, int* count) {
  return guarded([&] {
    const std::span all = host_of(area).node_ranks();
    std::tie(result(ranks), result(count)) = std::pair(all.data(), static_cast<int>(all.size()));
  });
}

transom_status transom_area_route(const transom_area* area, int rank, transom_route* route) {
  return guarded([&] {
    if (const auto& device = given(area, "an area").device) {
      result(route) = device->is_direct(rank) ? TRANSOM_ROUTE_SHARED : TRANSOM_ROUTE_MESSAGE;
    } else {
      result(route) = static_cast<transom_route>(static_cast<int>(area->host->route(rank)) + 1);
    }
  });
}

transom_status transom_area_statistics(const transom_area* area, transom_statistics* statistics) {
  return guarded([&] {
    if (const auto& device = given(area, "an area").device) {
      result(statistics) = device->statistics();
      return;
    }
    const transom::WindowAreaStatistics own = area->host->statistics();
    transom_statistics all{
        own.bytes_in_use, own.peak_bytes, own.bytes_reserved, own.windows, 0, 0, 0, {}};
    if (own.windows != 0) {  // it is open
      all.heap_bytes = area->host->heap().bytes_reserved();
      all.heap_free = area->host->heap().bytes_free();
    }
    result(statistics) = all;
  });
}

transom_status transom_area_device(const transom_area* area, int* device) {
  return guarded([&] {
    require_cuda();
    if (!given(area, "an area").device) throw transom::InvalidArgument("a host area has no device");
    result(device) = area->device->device();
  });
}

transom_status transom_use_nearest_device(const transom_area* area, int* device) {
  return guarded([&] {
    int& chosen = result(device);
    chosen = choose_device(host_of(area).comm());
  });
}

transom_status transom_area_trim(transom_area* area) {
  return guarded(
      [&] { given(area, "an area").device ? area->device->trim() : area->host->trim(); });
}

transom_status transom_area_close(transom_area* area) {
  return guarded(
      [&] { given(area, "an area").device ? area->device->close() : area->host->close(); });
}

transom_status transom_area_withdraw(transom_area* area) {
  return guarded([&] { withdraw(host_of(area)); });
}

transom_status transom_signals_create(transom_area* area, size_t count, transom_signal** signals) {
  return guarded([&] {
    ArgumentChecks checks(host_of(area));
    if (count != 0) static_cast<void>(result(signals));
    checks.passed();
    const transom::Signals all =
        area->device ? area->device->signals(count) : area->host->signals(count);
    std::vector<std::unique_ptr<transom_signal>> made(count);
    for (std::size_t i = 0; i < count; ++i)
      made[i] = std::make_unique<transom_signal>(transom_signal{all[i]});
    for (std::size_t i = 0; i < count; ++i) signals[i] = made[i].release();
  });
}

void transom_signal_destroy(transom_signal* signal) { delete signal; }
