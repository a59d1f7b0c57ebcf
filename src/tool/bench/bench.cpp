#include "tool/bench/bench.hpp"

#include "core/kernels/kernels.hpp"
#include "core/text.hpp"
#include "mpi/node_memory.hpp"
#include "mpi/team.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/footprint.hpp"
#include "tool/bench/json.hpp"
#include "tool/bench/runner.hpp"
#include "tool/bench/table.hpp"

#include <sched.h>

#include <cstdlib>
#include <iostream>

namespace transom::bench {
namespace {

/// Whether the ranks of some node may run on fewer processors than there are ranks.
bool is_crowded(const detail::Team& team) {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    std::memset(&allowed, 0xff, sizeof allowed);
  MPI_Allreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, team.node());
  int crowded = static_cast<std::size_t>(CPU_COUNT(&allowed)) < team.neighbours().size() ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &crowded, 1, MPI_INT, MPI_MAX, team.comm());
  return crowded != 0;
}

std::string host_of(const detail::Team& team, int rank) {
  std::array<char, 256> name{};
  detail::host_name().copy(name.data(), name.size() - 1);
  MPI_Bcast(name.data(), name.size(), MPI_CHAR, rank, team.comm());
  return name.data();
}

/// A barrier that leaves the cores to the ranks that are still measuring.
void rest_until_all_arrive(MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

/// The runners of a run, and its results so far.
class Run {
 public:
  /// Throws on every rank if the run cannot start.
  Run(const detail::Team& team, const Options& options)
      : team_(team), crowded_(is_crowded(team)), everyone_(MPI_COMM_WORLD, crowded_, options) {
    const int last = team.size() - 1;
    const bool in_pair = team.rank() == 0 || team.rank() == last;
    MPI_Comm_split(MPI_COMM_WORLD, in_pair ? 0 : MPI_UNDEFINED, 0, pair_comm_.out());
    team.together([&] {
      if (in_pair)
        pair_.emplace(pair_comm_.get(), is_crowded(detail::Team(pair_comm_.get())), options);
    });
    results_.setting = {.mpi = mpi_name(),
                        .kernels = detail::kernels().name,
                        .route = everyone_.default_route(),
                        .hosts = {host_of(team, 0), host_of(team, last)},
                        .ranks = team.size(),
                        .rounds = options.rounds,
                        .progress_thread = options.progress_thread,
                        .crowded = crowded_};
    if (options.is_on_device()) results_.setting.device = prepare_devices(options);
  }

  /// A failure from here on may be one rank's alone, and so ends the job.
  const Results& perform(const Plan& plan) {
    try {
      measure(plan);
    } catch (const std::exception& error) {
      detail::warn(detail::concat(error.what(), " (on rank ", team_.rank(), ")"));
      MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return results_;
  }

 private:
  void measure(const Plan& plan) {
    std::ostream silence(nullptr);
    Table table(team_.rank() == 0 ? std::cout : silence, results_.setting, plan.cases());
    for (const Pattern& pattern : plan.patterns) {
      if (pattern.all_ranks || pair_) {
        Runner& runner = pattern.all_ranks ? everyone_ : *pair_;
        for (const Size& size : pattern.sizes) {
          table.add(
              results_.rows.emplace_back(runner.measure(pattern, size, results_.setting.rounds)));
        }
      }
      rest_until_all_arrive(team_.comm());
    }
    if (plan.footprint) table.add(results_.footprint.emplace(measure_footprint(MPI_COMM_WORLD)));
    table.finish();
  }

  const detail::Team& team_;
  bool crowded_;
  Runner everyone_;
  detail::Comm pair_comm_;
  std::optional<Runner> pair_;
  Results results_;
};

int run_with_mpi(const Plan& plan, const Options& options) {
  const detail::Team team(MPI_COMM_WORLD);
  const bool writes_json = team.rank() == 0 && !options.json.empty();
  try {
    if (team.size() < 2) {
      throw InvalidArgument(
          "bench needs two ranks or more, but has one. Start it as \"mpiexec -n 2 transom bench\", "
          "with the launcher of " +
          mpi_name());
    }
    team.together([&] {
      if (writes_json) check_writable(options.json);
    });
    Run run(team, options);
    const Results& results = run.perform(plan);
    if (writes_json) write_json(results, options.json);
    return EXIT_SUCCESS;
  } catch (const Error& error) {
    if (team.rank() == 0) std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

}  // namespace

int run(const Plan& plan, const Options& options) {
  int provided = 0;
  MPI_Init_thread(
      nullptr, nullptr,
      options.progress_thread || options.gates ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
      &provided);
  const int status = run_with_mpi(plan, options);
  MPI_Finalize();
  return status;
}

}  // namespace transom::bench
