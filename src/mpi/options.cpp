#include "mpi/options.hpp"

#include "core/kernels/kernels.hpp"
#include "core/pages.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "core/trace.hpp"
#include "mpi/ballot.hpp"
#include "mpi/routes/transport.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

std::optional<bool> requested_progress_thread() {
  constexpr std::array<std::string_view, 3> choices{"auto", "on", "off"};
  const std::size_t index = read_choice("TRANSOM_PROGRESS_THREAD", choices).value_or(0);
  return index == 0 ? std::nullopt : std::optional(index == 1);
}

void complete(const Team& team, WindowAreaOptions& options) {
  static_cast<void>(kernels());
  int world_rank = 0;
  TRANSOM_MPI(MPI_Comm_rank, MPI_COMM_WORLD, &world_rank);
  trace::start(world_rank);
  options.route = requested_route(options.route);
  if (!options.progress_thread) options.progress_thread = requested_progress_thread();
  if (options.route == Route::shared && team.spans_nodes()) {
    throw InvalidArgument(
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

WindowAreaOptions agree_on_options(const Team& team, WindowAreaOptions options) {
  team.together([&] { complete(team, options); });
  const Consensus choice = team.vote(
      Consensus(options.route ? static_cast<std::uint32_t>(*options.route) + 1 : 0, team.rank()));
  if (choice.unanimous()) return options;
  const auto says = [](const Consensus::Voice& voice) {
    return concat("rank ", voice.rank, " asks for the route ",
                  voice.value == 0 ? "auto" : to_string(static_cast<Route>(voice.value - 1)));
  };
  throw InvalidArgument(concat(says(choice.least()), ", but ", says(choice.most()),
                               ". Give all ranks the same options and TRANSOM_ROUTE"));
}

}  // namespace transom::detail
