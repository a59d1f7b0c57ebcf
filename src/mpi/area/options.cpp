#include "mpi/area/options.hpp"

#include "core/copy/kernels/kernels.hpp"
#include "core/memory/pages.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/transport/factory.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

void fill_in(const Team& team, WindowAreaOptions& options) {
  static_cast<void>(kernels());  // reports a bad setting here, on every rank
  int world_rank = 0;
  TRANSOM_MPI(MPI_Comm_rank, MPI_COMM_WORLD, &world_rank);
  trace::start(world_rank);
  options.route = requested_route(options.route);
  if (!options.progress_thread) options.progress_thread = read_switch("TRANSOM_PROGRESS_THREAD");
  if (!options.check) options.check = read_switch("TRANSOM_CHECK").value_or(false);
  if (!options.timeout) static_cast<void>(read_limit("TRANSOM_TIMEOUT"));
  if (options.timeout && options.timeout->count() < 0) {
    throw InvalidArgument("WindowAreaOptions::timeout is negative. Give 0 for no limit");
  }
  if (options.route == Route::shared && team.spans_nodes()) {
    throw RouteUnavailable(
        "the shared route was asked for, but the ranks are on several nodes. Leave the route "
        "unset, or build the area on the ranks of one node");
  }
  check_pages(options.pages);
  if (options.pages == Pages::explicit_huge) {
    throw InvalidArgument(
        "MPI makes a window's memory, and not of explicit huge pages. Take transparent ones, or "
        "expose a HostArea's buffer");
  }
  if (options.progress_thread == true && !team.allows_any_thread()) {
    throw InvalidArgument(
        "a progress thread was asked for, but it needs MPI_THREAD_MULTIPLE. Ask MPI_Init_thread "
        "for that level");
  }
}

}  // namespace

std::optional<std::chrono::nanoseconds> timeout_in(const WindowAreaOptions& options) {
  if (options.timeout) return options.timeout->count() > 0 ? options.timeout : std::nullopt;
  try {
    return read_limit("TRANSOM_TIMEOUT");
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

WindowAreaOptions agree_on_options(const Team& team, WindowAreaOptions options) {
  all_or_none(team, [&] { fill_in(team, options); });
  const auto [route, check] = allreduce_max(
      team, std::array{AllEqual(options.route ? static_cast<std::uint32_t>(*options.route) + 1 : 0,
                                team.rank()),
                       AllEqual(*options.check ? 1 : 0, team.rank())});
  if (!route.all_equal()) {
    const auto says = [](const AllEqual::ValueAndRank& given) {
      return concat("rank ", given.rank, " asks for the route ",
                    given.value == 0 ? "auto" : to_string(static_cast<Route>(given.value - 1)));
    };
    throw InvalidArgument(concat(says(route.least()), ", but ", says(route.most()),
                                 ". Give all ranks the same options and TRANSOM_ROUTE"));
  }
  if (check.all_equal()) return options;
  throw InvalidArgument(concat("rank ", check.most().rank, " asks for the checked mode, but rank ",
                               check.least().rank,
                               " does not. Give all ranks the same options and TRANSOM_CHECK"));
}

}  // namespace transom::detail
