#include "cuda/transport/staging/staging_engine.hpp"

#include <algorithm>

namespace transom::detail::gpu {
namespace {

/// MPI promises tags up to 32,767.
constexpr std::uint32_t most_lanes_to_a_rank = 16000;

/// MPI may not complete a send, though it has arrived, while its receiver blocks elsewhere.
constexpr auto time_for_a_note = std::chrono::seconds(1);

}  // namespace

OutboundLane& Courier::hire(int rank) {
  const std::scoped_lock lock(depot.mutex);
  std::uint32_t id = 0;
  for (auto next = outbound_.lower_bound({rank, 0});
       next != outbound_.end() && next->first.first == rank; ++next, ++id) {
    if (next->second->try_hire()) return *next->second;
  }
  if (id == most_lanes_to_a_rank) {
    throw InvalidState(concat(id, " stream engines already stage to rank ", rank, ". Drop some"));
  }
  const auto& lane = outbound_[{rank, id}] = std::make_shared<OutboundLane>(depot, rank, id);
  Tracker::list(lane);
  return *lane;
}

void Courier::dismiss(OutboundLane& lane) {
  const std::scoped_lock lock(depot.mutex);
  lane.dismiss();
}

void Courier::settle(Scope scope) {
  std::vector<std::pair<OutboundLane*, Ticket>> awaited;
  {
    const std::scoped_lock lock(depot.mutex);
    for (const auto& [key, lane] : outbound_)
      awaited.emplace_back(lane.get(), lane->latest_of(scope));
  }
  depot.site.wait_until(
      Awaited::mpi,
      [&] {
        std::erase_if(awaited, [](const auto& one) { return one.first->has_landed(one.second); });
        return awaited.empty();
      },
      staged_requests);
}

bool Courier::is_settled() {
  std::vector<OutboundLane*> lanes;
  {
    const std::scoped_lock lock(depot.mutex);
    for (const auto& [key, lane] : outbound_) lanes.push_back(lane.get());
  }
  return lanes.empty() ||
         (depot.site.team.may_enter_mpi() && std::ranges::all_of(lanes, [](OutboundLane* lane) {
            return lane->has_landed(lane->latest());
          }));
}

bool Courier::has_spread_the_word() {
  const std::unique_lock lock(depot.mutex, std::try_to_lock);
  return lock && depot.site.team.may_enter_mpi() && !depot.site.health.has_news() && word_is_out_ &&
         (std::chrono::steady_clock::now() >= *word_is_out_ || depot.mail.reap());
}

/// It throws nothing but MpiError, as it runs inside other areas' calls.
Served Courier::serve(unsigned /*polls*/) {
  Site& site = depot.site;
  if (!site.team.may_enter_mpi()) return Served::not_here;
  const std::unique_lock lock(depot.mutex, std::try_to_lock);
  if (!lock) return Served::nothing;

  bool has_moved = false;
  for (Note note{}; const std::optional<int> rank = depot.mail.receive(note); has_moved = true) {
    take(*rank, note);
  }
  try {
    has_moved = advance_lanes() || has_moved;
  } catch (const MpiError&) {
    throw;
  } catch (const std::exception& error) {
    site.health.fail_here(error.what());
  }
  tell_of_failure();
  return has_moved ? Served::something : Served::nothing;
}

void Courier::take(int rank, const Note& note) {
  if (note.kind == Note::failure) {
    word_is_out_ = std::chrono::steady_clock::now();  // its sender tells all
    return depot.site.health.fail_on(rank, note.cause.data());
  }
  if (note.kind == Note::lost) {
    depot.site.health.lose_neighbour();
    if (!std::exchange(has_doubt_, true)) add_doubt();
    return;
  }
  // Chunks and queries follow the flow that they are about, and the answers go against it.
  const bool is_answer = note.kind == Note::credit || note.kind == Note::receipt;
  if (is_answer == (note.flow == Flow::forth)) return outbound_.at({rank, note.lane})->take(note);
  inbound_.try_emplace({rank, note.lane}, depot, premises_, rank, note.lane)
      .first->second.take(note);
}

bool Courier::advance_lanes() {
  Site& site = depot.site;
  const bool has_failed = site.health.has_failed();
  // Other ranks may be waiting for this one's streams, while it waits for something else.
  if (++turns_ % 1024 == 0) probe();
  if (are_lanes_idle()) return false;

  std::optional<DeviceScope> scope;
  if (!has_failed) scope.emplace(site.device);
  bool has_moved = false;
  for (auto& [key, lane] : outbound_)
    has_moved = (!lane->is_idle() && lane->advance()) || has_moved;
  for (auto& [key, lane] : inbound_) has_moved = (!lane.is_idle() && lane.advance()) || has_moved;
  return has_moved;
}

bool Courier::are_lanes_idle() const {
  return std::ranges::all_of(outbound_, [](const auto& one) { return one.second->is_idle(); }) &&
         std::ranges::all_of(inbound_, [](const auto& one) { return one.second.is_idle(); });
}

void Courier::probe() {
  Health& health = depot.site.health;
  try {
    const DeviceScope scope(depot.site.device);
    if (premises_.queues.are_idle() && health.has_failed() && std::exchange(has_doubt_, false)) {
      remove_doubt();
    }
  } catch (const CudaError& error) {
    health.fail_here(error.what());
    health.lose_context();
  }
}

void Courier::tell_of_failure() {
  Health& health = depot.site.health;
  const Team& team = depot.site.team;
  const auto cause = health.take_news();
  if (cause) probe();
  if (health.has_lost_context() && !std::exchange(has_told_of_loss_, true)) {
    for (const int rank : team.neighbours()) {
      if (rank != team.rank()) depot.mail.send(rank, {Note::lost});
    }
  }
  if (!cause || depot.mail.is_sealed()) return;
  if (!word_is_out_) word_is_out_ = std::chrono::steady_clock::now() + time_for_a_note;
  Note note{Note::failure};
  cause->copy(note.cause.data(), note.cause.size() - 1);
  for (int rank = 0; rank < team.size(); ++rank) {
    if (rank != team.rank()) depot.mail.send(rank, note);
  }
}

void Courier::do_without_proxy() {
  if (!depot.proxy) return;
  {
    const std::scoped_lock lock(depot.mutex);
    depot.may_shut_gates = false;
  }
  const auto loads = depot.proxy->workload();
  depot.site.attempt([&] {
    depot.site.wait_until(
        Awaited::mpi,
        [&] {
          return std::ranges::all_of(
              loads, [](const auto& load) { return load.first->finished() >= load.second; });
        },
        staged_requests);
  });
  stop_proxy();
}

void Courier::stop_proxy() noexcept {
  if (depot.proxy) depot.proxy->stop();
}

void Courier::finish() {
  const Team& team = depot.site.team;
  const auto locked = [this](auto step) {
    const std::scoped_lock lock(depot.mutex);
    return step();
  };
  locked([this] {
    tell_of_failure();
    depot.mail.seal();
  });
  for (std::array<std::uint64_t, 1> under_way{1}; under_way[0] != 0;) {
    serve(1);
    under_way[0] = locked([this] { return depot.mail.balance(); });
    team.reduce(team.comm(), under_way, MPI_SUM);
  }
  const Favour favour(*this);
  team.wait_to_the_end("the last staged messages to leave", [&] {
    return locked([this] { return depot.mail.reap() && are_lanes_idle(); });
  });
  locked([this] { probe(); });
  stop_proxy();
}

}  // namespace transom::detail::gpu
