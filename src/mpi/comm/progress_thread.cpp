#include "mpi/comm/progress_thread.hpp"

#include "core/numa/occupancy.hpp"
#include "core/numa/topology.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/runtime/threads.hpp"

#include <chrono>
#include <mutex>

namespace transom::detail {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr Clock::duration alert_for = 100us;
constexpr Clock::duration shortest_nap = 50us;
constexpr Clock::duration longest_nap = 1ms;

/// MPI does not say whether it moved one-sided data, but a poll that does takes far longer. The
/// first poll after a nap is slow anyway, so the second one is timed.
bool poll_finds_traffic() {
  if (progress_all(Poller::progress_thread) == ProgressResult::something) return true;
  const auto start = Clock::now();
  return progress_all(Poller::progress_thread) == ProgressResult::something ||
         Clock::now() - start > 10us * (1 + static_cast<long>(source_count()));
}

}  // namespace

std::shared_ptr<ProgressThread> ProgressThread::share(const Team& team, bool want) {
  static std::mutex mutex;
  static std::weak_ptr<ProgressThread> running;

  if (!allreduce_max(team, AnyRank(want, team.rank()))) return nullptr;
  std::optional<Topology> topology;
  std::optional<Occupancy> own;
  std::array<std::uint64_t, Processors::words> taken{};
  all_or_none(team, [&] {
    own = Occupancy::of_process(topology.emplace());
    taken = own->claimed(*topology).to_words();
  });
  allreduce(team, team.node(), taken, MPI_BOR);

  std::shared_ptr<ProgressThread> thread;
  all_or_none(team, [&] {
    const std::scoped_lock lock(mutex);
    if (!want || (thread = running.lock())) return;
    // Ranks outside the team may be bound anywhere, so then no processor is known to be idle.
    const Processors busy = team.spans_job() ? Processors(taken) : Processors::all();
    const Processors binding = own->helper_binding(*topology, busy, team.node_rank());
    running = thread = std::make_shared<ProgressThread>();
    topology->bind(thread->thread_.native_handle(), binding);
  });
  return thread;
}

ProgressThread::ProgressThread() : thread_([this] { run(); }) {}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  thread_.join();
}

void ProgressThread::run() const {
  or_end_job("the progress thread failed", [this] {
    become_library_thread("serve");
    Clock::time_point last_traffic;
    for (Clock::duration nap = shortest_nap; !stopping_;) {
      if (poll_finds_traffic()) {
        last_traffic = Clock::now();
        nap = shortest_nap;
      } else if (Clock::now() - last_traffic > alert_for) {
        std::this_thread::sleep_for(nap);
        nap = std::min(2 * nap, longest_nap);
      }
    }
  });
}

}  // namespace transom::detail
