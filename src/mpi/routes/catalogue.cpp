// The one file that knows every route.
#include "core/settings.hpp"
#include "core/text.hpp"
#include "mpi/routes/message/transport.hpp"
#include "mpi/routes/rma/transport.hpp"
#include "mpi/routes/shared/transport.hpp"
#include "mpi/routes/transport.hpp"

#include <transom/error.hpp>

#include <array>

namespace transom {
namespace {

/// "auto", and then the routes in the order of their values.
constexpr std::array<std::string_view, detail::route_count + 1> settings{"auto", "shared", "rma",
                                                                         "message"};

}  // namespace

std::string_view to_string(Route route) noexcept {
  const std::size_t index = static_cast<std::size_t>(route) + 1;
  return index < settings.size() ? settings[index] : "unknown";
}

namespace detail {

std::shared_ptr<Transport> make_transport(Route route, const Means& means) {
  switch (route) {
    case Route::rma: return std::make_shared<rma::Transport>(means);
    case Route::message: return std::make_shared<message::Transport>(means);
    case Route::shared: break;
  }
  return std::make_shared<shared::Transport>();
}

std::optional<Route> requested_route(std::optional<Route> option) {
  if (option && to_string(*option) == "unknown") {
    throw InvalidArgument(concat("there is no route number ", static_cast<int>(*option)));
  }
  if (option) return option;
  const std::size_t index = read_choice("TRANSOM_ROUTE", settings).value_or(0);
  return index == 0 ? std::nullopt : std::optional(static_cast<Route>(index - 1));
}

}  // namespace detail
}  // namespace transom
