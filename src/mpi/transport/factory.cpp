// The one file that knows every route.
#include "mpi/transport/factory.hpp"

#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "mpi/transport/gasnet/segment.hpp"
#include "mpi/transport/gasnet/transport.hpp"
#include "mpi/transport/message/transport.hpp"
#include "mpi/transport/rma/transport.hpp"
#include "mpi/transport/shared/transport.hpp"

#include <transom/error.hpp>

#include <array>

namespace transom {
namespace detail {
namespace {

struct TransportInfo {
  std::string_view name;
  std::shared_ptr<Transport> (*make)(const TransportContext&) = nullptr;
  SegmentFactory segment_factory = nullptr;
  const char* lack = nullptr;  // if it was not built, what building it needs
};

template <class Kind>
std::shared_ptr<Transport> make_one(const TransportContext& context) {
  return std::make_shared<Kind>(context);
}

/// In the order of their values.
constexpr std::array<TransportInfo, route_count> transports{{
    {"shared", make_one<shared::Transport>},
    {"rma", make_one<rma::Transport>},
    {"message", make_one<message::Transport>},
#ifdef TRANSOM_HAS_GASNET
    {"gasnet", make_one<gasnet::Transport>, gasnet::GasnetSegment::make},
#else
    {.name = "gasnet", .lack = "-DTRANSOM_WITH_GASNET=ON"},
#endif
#ifdef TRANSOM_HAS_NCCL
    {"nccl"},
#else
    {.name = "nccl", .lack = "CUDA, and NCCL 2.18 or later"},
#endif
}};

const TransportInfo& info_of(Route route) { return transports.at(static_cast<std::size_t>(route)); }

std::optional<Route> route_in_environment() {
  std::vector<std::string_view> names{"auto"};
  for (const TransportInfo& info : transports) names.push_back(info.name);
  const std::size_t index = read_choice("TRANSOM_ROUTE", names).value_or(0);
  return index == 0 ? std::nullopt : std::optional(static_cast<Route>(index - 1));
}

}  // namespace

std::vector<Route> built_routes() {
  std::vector<Route> built;
  for (std::size_t i = 0; i < route_count; ++i) {
    if (transports.at(i).lack == nullptr) built.push_back(static_cast<Route>(i));
  }
  return built;
}

std::optional<Route> requested_route(std::optional<Route> option) {
  if (option && static_cast<std::size_t>(*option) >= route_count) {
    throw InvalidArgument(concat("there is no route number ", static_cast<int>(*option)));
  }
  const std::optional<Route> route = option ? option : route_in_environment();
  if (!route || info_of(*route).lack == nullptr) return route;
  std::vector<std::string_view> names;
  for (const Route built : built_routes()) names.push_back(to_string(built));
  throw RouteUnavailable(concat("the ", to_string(*route), " route was asked for, but this build ",
                                "has only: ", join(names), ". Build Transom with ",
                                info_of(*route).lack));
}

std::shared_ptr<Transport> make_transport(Route route, const TransportContext& context) {
  return info_of(route).make(context);
}

SegmentFactory segment_factory_of(Route route) noexcept { return info_of(route).segment_factory; }

}  // namespace detail

std::string_view to_string(Route route) noexcept {
  const auto index = static_cast<std::size_t>(route);
  return index < detail::route_count ? detail::transports[index].name : "unknown";
}

}  // namespace transom
