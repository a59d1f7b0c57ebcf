#include "mpi/plan/plan_impl.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

constexpr std::size_t widest_word = 16;

/// Programs divide `Halo::cell_bytes()` by an element's size, even before the first exchange.
constexpr std::size_t default_cell_bytes = 64;

/// Collective.
std::size_t agree_on_reservation(const Team& team, std::span<const plan::Peer> peers,
                                 const HaloOptions& options) {
  const std::size_t cells =
      std::max(total_cells(peers, plan::root), total_cells(peers, plan::leaf));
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

}  // namespace

const Team& plan::begin_building(AreaImpl& area, CallName call, MemorySpace space) {
  const AllEqual kinds =
      area.begin_collective(call, AllEqual(static_cast<std::uint32_t>(space), area.rank));
  if (!kinds.all_equal()) {
    throw InvalidArgument(concat("rank ", kinds.least().rank, " builds its ", call.text(),
                                 " on a host engine, but rank ", kinds.most().rank,
                                 " on a stream engine"));
  }
  return area.context(call.text()).team;
}

PlanImpl::PlanImpl(std::shared_ptr<AreaImpl> area, plan::Pattern pattern,
                   const HaloOptions& options, plan::MemorySpace space)
    : area_(std::move(area)),
      pattern_(std::move(pattern)),
      peers_(merge_peers(pattern_.graphs)),
      reserved_(agree_on_reservation(team(), peers_, options)),
      fields_(pattern_, area_->rank, space == plan::MemorySpace::device ? widest_word : 1),
      neighbours_(area_, pattern_.kind, peers_),
      sizes_(peers_.size()),
      widest_(reserved_ != 0 ? reserved_ : default_cell_bytes) {}

template <class Step>
void PlanImpl::attempt(Step step, Phase next) {
  try {
    step();
    phase_ = next;
  } catch (...) {
    phase_ = Phase::failed;
    neighbours_.close();
    throw;
  }
}

void PlanImpl::start(std::span<const HaloField> given, std::optional<Op> reduction, Finish when) {
  const trace::Span span(reduction ? "halo start_reduce" : "halo start");
  require(Phase::idle, "start");
  fields_.assign(given, reduction);
  begin(when);
}

void PlanImpl::start(const TypedView& to, const TypedView& from, Finish when) {
  const trace::Span span("redistribution start");
  require(Phase::idle, "start");
  fields_.assign(to, from);
  begin(when);
}

void PlanImpl::begin(Finish when) {
  check_access();
  attempt([&] { send(when); }, Phase::started);
  widest_ = std::max(widest_, fields_.row_bytes());
}

void PlanImpl::finish() {
  const trace::Span span(pattern_.kind.is_halo ? "halo finish" : "redistribution finish");
  require(Phase::started, "finish");
  check_access();
  attempt([this] { receive(); }, Phase::idle);
}

std::vector<int> PlanImpl::neighbours() const {
  std::vector<int> ranks;
  for (const plan::Peer& peer : peers_) {
    if (peer.rank != area_->rank) ranks.push_back(peer.rank);
  }
  return ranks;
}

void PlanImpl::require(Phase phase, const char* operation) const {
  static_cast<void>(team());
  if (phase_ == phase) return;
  const char* const noun = pattern_.kind.noun;
  const std::array<std::string, 3> reasons{
      "no exchange has been started", "the exchange before has not been finished",
      concat("an exchange has failed halfway. Build a new ", noun)};
  throw InvalidState(concat("a ", noun, " cannot ", operation, ", as ",
                            reasons.at(static_cast<std::size_t>(phase_))));
}

}  // namespace transom::detail
