#include "mpi/plan/halo_impl.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/calls.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

constexpr std::size_t widest_word = 16;

/// Programs divide `Halo::cell_bytes()` by an element's size, even before the first exchange.
constexpr std::size_t default_cell_bytes = 64;

/// Collective.
std::size_t agree_on_reservation(const Team& team, const halo::CommGraph& graph,
                                 const HaloOptions& options) {
  const std::size_t cells = std::max(graph.cells(halo::outward), graph.cells(halo::inward));
  all_or_none(team, [&] {
    if (!options.cell_bytes) return;
    constexpr std::size_t copies = 8;  // more than any buffer holds
    const std::array factors{*options.cell_bytes, cells + 1};
    if (*options.cell_bytes == 0 || !checked_product(factors, copies * widest_word)) {
      throw InvalidArgument(
          concat("a halo cannot reserve ", as_given(*options.cell_bytes), " bytes a cell"));
    }
  });
  return align_up(allreduce_max(team, MinMax(options.cell_bytes.value_or(0))).most(), widest_word);
}

const Team& begin_collective(AreaImpl& area, CallName collective, halo::MemorySpace space) {
  const AllEqual kinds =
      area.begin_collective(collective, AllEqual(static_cast<std::uint32_t>(space), area.rank));
  if (!kinds.all_equal()) {
    throw InvalidArgument(concat("rank ", kinds.least().rank, " builds a halo on a host engine, ",
                                 "but rank ", kinds.most().rank, " on a stream engine"));
  }
  return area.context("a halo").team;
}

}  // namespace

// A SelfCopy would cost a device more kernel launches, whereas a peer only makes its lists longer.
halo::CommGraph halo::plan(AreaImpl& area, MemorySpace space, const GridDescriptor& grid) {
  return plan(begin_collective(area, calls::grid_halo, space), grid,
              space == MemorySpace::host ? SelfPeerMode::wrap : SelfPeerMode::peer);
}

halo::CommGraph halo::plan(AreaImpl& area, MemorySpace space, const Mesh& mesh) {
  return plan(begin_collective(area, calls::mesh_halo, space), mesh);
}

HaloImpl::HaloImpl(std::shared_ptr<AreaImpl> area, halo::CommGraph graph,
                   const HaloOptions& options, halo::MemorySpace space)
    : area_(std::move(area)),
      graph_(std::move(graph)),
      reserved_(agree_on_reservation(area_->context("a halo").team, graph_, options)),
      fields_(graph_, area_->rank, space == halo::MemorySpace::device ? widest_word : 1),
      neighbours_(area_, graph_.peers),
      widest_(reserved_ != 0 ? reserved_ : default_cell_bytes) {}

void HaloImpl::start(std::span<const HaloField> given) {
  const trace::Span span("halo start");
  require(Phase::idle, "start");
  fields_.assign(given);
  check_access();
  attempt(&HaloImpl::send, Phase::started);
  widest_ = std::max(widest_, fields_.row_bytes());
}

void HaloImpl::finish() {
  const trace::Span span("halo finish");
  require(Phase::started, "finish");
  check_access();
  attempt(&HaloImpl::receive, Phase::idle);
}

void HaloImpl::require(Phase phase, const char* operation) const {
  static_cast<void>(area_->context("a halo exchange"));
  if (phase_ == phase) return;
  constexpr std::array reasons{"no exchange has been started",
                               "the exchange before has not been finished",
                               "an exchange has failed halfway. Build a new halo"};
  throw InvalidState(
      concat("a halo cannot ", operation, ", as ", reasons.at(static_cast<std::size_t>(phase_))));
}

void HaloImpl::attempt(void (HaloImpl::*step)(), Phase next) {
  try {
    (this->*step)();
    phase_ = next;
  } catch (...) {
    phase_ = Phase::failed;
    neighbours_.close();
    throw;
  }
}

}  // namespace transom::detail
