#include "support/delay.hpp"

#include "support/environment.hpp"

#include <algorithm>
#include <mutex>
#include <random>
#include <vector>

namespace transom::test::delay {
namespace {

struct Held {
  Call call;
  std::vector<std::byte> copy_of_source{};

  [[nodiscard]] bool is_atomic() const { return call.kind >= Call::Kind::accumulate; }
  [[nodiscard]] bool is_to(int rank, MPI_Win win) const {
    return call.win == win && (rank == all_ranks || call.rank == rank);
  }
};

struct Network {
  std::mutex mutex;
  std::vector<Held> held;
  std::mt19937 random{seed()};
};

Network& network() {
  static Network instance;
  return instance;
}

bool is_derived(MPI_Datatype type) {
  int unused = 0;
  int combiner = 0;
  PMPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
  return combiner != MPI_COMBINER_NAMED;
}

/// Carries out the calls that `chosen` picks, and completes them.
template <class Chosen>
void release(Network& net, int rank, MPI_Win win, Chosen chosen) {
  const auto stays = [&](const Held& one) { return !one.is_to(rank, win) || !chosen(one); };
  const auto first = std::stable_partition(net.held.begin(), net.held.end(), stays);
  if (first == net.held.end()) return;
  const auto copies = std::stable_partition(first, net.held.end(), std::mem_fn(&Held::is_atomic));
  std::shuffle(copies, net.held.end(), net.random);
  if (net.random() % 2 == 0) std::rotate(first, copies, net.held.end());

  for (Held& one : std::span(first, net.held.end())) {
    if (one.call.carry_out(one.call.source.data(), one.call.target_type) != MPI_SUCCESS)
      std::abort();
    if (is_derived(one.call.target_type)) PMPI_Type_free(&one.call.target_type);
  }
  rank == all_ranks ? PMPI_Win_flush_all(win) : PMPI_Win_flush(rank, win);
  net.held.erase(first, net.held.end());
}

}  // namespace

int submit(Call call) {
  static const bool is_on = is_set("TEST_DELAY");
  if (!is_on) return call.carry_out(call.source.data(), call.target_type);
  Network& net = network();
  const std::scoped_lock lock(net.mutex);
  const bool overtakes = call.kind < Call::Kind::accumulate && net.random() % 4 == 0;
  if (overtakes) return call.carry_out(call.source.data(), call.target_type);
  if (is_derived(call.target_type)) PMPI_Type_dup(call.target_type, &call.target_type);
  net.held.push_back({std::move(call)});
  return MPI_SUCCESS;
}

void before_local_flush(int rank, MPI_Win win) {
  Network& net = network();
  const std::scoped_lock lock(net.mutex);
  const bool fetches = std::ranges::any_of(net.held, [&](const Held& one) {
    return one.is_to(rank, win) && one.call.kind == Call::Kind::fetching_atomic;
  });
  release(net, rank, win, [&](const Held& one) {
    return one.call.kind == Call::Kind::get || (fetches && one.is_atomic());
  });
  for (Held& one : net.held) {
    if (!one.is_to(rank, win) || !one.copy_of_source.empty()) continue;
    one.copy_of_source.assign(one.call.source.begin(), one.call.source.end());
    one.call.source = one.copy_of_source;
  }
}

void before_flush(int rank, MPI_Win win) {
  Network& net = network();
  const std::scoped_lock lock(net.mutex);
  release(net, rank, win, [](const Held&) { return true; });
}

bool drops_flushes() {
  static const bool drops = is_set("TEST_DROP_FLUSH");
  return drops;
}

}  // namespace transom::test::delay
