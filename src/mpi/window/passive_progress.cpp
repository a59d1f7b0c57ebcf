#include "mpi/window/passive_progress.hpp"

#include "mpi/comm/collectives.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/window/flush.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace transom::detail {
namespace {

/// The first rank of the second node puts these values, in turn, to the first rank of the first.
/// The first put may have to open a connection, and either rank may be interrupted, so a put that
/// arrives late or early proves nothing.
constexpr std::uint64_t last_trial = 3;

constexpr auto time_to_leave_mpi = std::chrono::microseconds(50);
constexpr auto time_to_arrive = std::chrono::milliseconds(1);

/// Waits outside MPI, and returns whether `is_done` held in time.
template <class Done>
bool holds_within(std::chrono::nanoseconds time, Done is_done) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (!is_done() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  return is_done();
}

/// Exchanges an empty message with the other rank, of which only the `sender`'s part may be brief.
void hand_over(const Team& team, int other_leader, bool is_sender) {
  const Envelope other{team.leaders(), other_leader, passive_progress_tag};
  RequestSet request;
  is_sender ? request.send({}, other) : request.receive({}, other);
  team.wait_to_the_end("another node to try a put", [&] { return request.are_complete(); });
}

void put_trials(const Team& team, MPI_Win win) {
  for (std::uint64_t trial = 1; trial <= last_trial; ++trial) {
    hand_over(team, 0, false);
    holds_within(time_to_leave_mpi, [] { return false; });
    TRANSOM_MPI(MPI_Put, &trial, 1, MPI_UINT64_T, 0, 0, 1, MPI_UINT64_T, win);
    flush_window(team, {0, win});
    hand_over(team, 0, true);
  }
}

bool watch_trials(const Team& team, std::atomic_ref<std::uint64_t> word) {
  bool is_passive = false;
  for (std::uint64_t trial = 1; trial <= last_trial; ++trial) {
    hand_over(team, 1, true);
    const auto has_arrived = [&] { return word.load() == trial; };
    if (trial > 1 && !has_arrived() && holds_within(time_to_arrive, has_arrived)) is_passive = true;
    hand_over(team, 1, false);
  }
  word.store(0);
  return is_passive;
}

}  // namespace

bool has_passive_progress(const Team& team, MPI_Win win, std::uint64_t& first_word) {
  bool is_passive = assumes_passive_progress;
  or_end_job(uncancellable, [&] {
    if (team.leaders() == MPI_COMM_NULL) return;
    int leader = 0;
    TRANSOM_MPI(MPI_Comm_rank, team.leaders(), &leader);
    if (leader == 0 && watch_trials(team, std::atomic_ref(first_word))) is_passive = true;
    if (leader == 1) put_trials(team, win);
  });
  return static_cast<bool>(allreduce_max(team, AnyRank(is_passive, team.rank())));
}

}  // namespace transom::detail
