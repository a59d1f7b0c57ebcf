#include "mpi/plan/halo_impl.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

constexpr std::size_t widest_word = 16;

/// Programs divide `Halo::cell_bytes()` by an element's size, even before the first exchange.
constexpr std::size_t default_cell_bytes = 64;

/// Collective.
std::size_t agree_on_reservation(const Team& team, const halo::Schedule& schedule,
                                 const HaloOptions& options) {
  const std::size_t cells = std::max(schedule.cells(halo::outward), schedule.cells(halo::inward));
  team.together([&] {
    if (!options.cell_bytes) return;
    constexpr std::size_t copies = 8;  // more than any buffer holds
    const std::array factors{*options.cell_bytes, cells + 1};
    if (*options.cell_bytes == 0 || !checked_product(factors, copies * widest_word)) {
      throw InvalidArgument(
          concat("a halo cannot reserve ", as_given(*options.cell_bytes), " bytes a cell"));
    }
  });
  return align_up(team.vote(Spread(options.cell_bytes.value_or(0))).most(), widest_word);
}

const Team& convene(AreaState& area, Collective collective, halo::Carrier carrier) {
  const Consensus kinds =
      area.convene(collective, Consensus(static_cast<std::uint32_t>(carrier), area.rank));
  if (!kinds.unanimous()) {
    throw InvalidArgument(concat("rank ", kinds.least().rank, " builds a halo on a host engine, ",
                                 "but rank ", kinds.most().rank, " on a stream engine"));
  }
  return area.fabric("a halo").team;
}

}  // namespace

// A wrap would cost a device more launches, where a link only makes its lists longer.
halo::Schedule halo::plan(AreaState& area, Carrier carrier, const Decomposition& grid) {
  return plan(convene(area, Collective::grid_halo, carrier), grid,
              carrier == Carrier::host ? OwnNeighbour::wrap : OwnNeighbour::link);
}

halo::Schedule halo::plan(AreaState& area, Carrier carrier, const Mesh& mesh) {
  return plan(convene(area, Collective::mesh_halo, carrier), mesh);
}

HaloState::HaloState(std::shared_ptr<AreaState> area, halo::Schedule schedule,
                     const HaloOptions& options, halo::Carrier carrier)
    : area_(std::move(area)),
      schedule_(std::move(schedule)),
      reserved_(agree_on_reservation(area_->fabric("a halo").team, schedule_, options)),
      fields_(schedule_, area_->rank, carrier == halo::Carrier::device ? widest_word : 1),
      neighbours_(area_, schedule_.links),
      widest_(reserved_ != 0 ? reserved_ : default_cell_bytes) {}

void HaloState::start(std::span<const HaloField> given) {
  const trace::Span span("halo start");
  require(Phase::idle, "start");
  fields_.assign(given);
  check_access();
  attempt(&HaloState::send, Phase::started);
  widest_ = std::max(widest_, fields_.row_bytes());
}

void HaloState::finish() {
  const trace::Span span("halo finish");
  require(Phase::started, "finish");
  check_access();
  attempt(&HaloState::receive, Phase::idle);
}

void HaloState::require(Phase phase, const char* operation) const {
  static_cast<void>(area_->fabric("a halo exchange"));
  if (phase_ == phase) return;
  constexpr std::array reasons{"no exchange has been started",
                               "the exchange before has not been finished",
                               "an exchange has failed halfway. Build a new halo"};
  throw InvalidState(
      concat("a halo cannot ", operation, ", as ", reasons.at(static_cast<std::size_t>(phase_))));
}

void HaloState::attempt(void (HaloState::*step)(), Phase next) {
  try {
    (this->*step)();
    phase_ = next;
  } catch (...) {
    phase_ = Phase::failed;
    neighbours_.hang_up();
    throw;
  }
}

}  // namespace transom::detail
