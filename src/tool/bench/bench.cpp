#include "tool/bench/bench.hpp"

#include "core/copy/kernels/kernels.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/installation.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/footprint.hpp"
#include "tool/bench/json.hpp"
#include "tool/bench/runner.hpp"
#include "tool/bench/steps/halo_flags.hpp"
#include "tool/bench/steps/race.hpp"
#include "tool/bench/table.hpp"
#include "tool/job.hpp"

#include <nlohmann/json.hpp>

#include <iostream>

namespace transom::bench {
namespace {

/// A barrier that leaves the cores to the ranks that are still measuring.
void rest_until_all_arrive(MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

/// Which ranks measure together. Rank 0 is in every group, and so has all results.
struct Casting {
  /// Collective.
  explicit Casting(const detail::Team& team) {
    const bool is_near = team.node_ranks().front() == 0;
    struct Ballot {
      std::uint64_t last_near;
      std::uint64_t last_far;
      std::uint64_t most_on_a_node;
    };
    const auto rank = static_cast<std::uint64_t>(team.rank());
    const Ballot found = team.allreduce_max(
        Ballot{is_near ? rank : 0, is_near ? 0 : rank, team.node_ranks().size()});
    for (const std::uint64_t partner : {found.last_near, found.last_far}) {
      if (partner != 0) pairs.push_back(rank == 0 || rank == partner);
    }
    crowds.push_back(true);
    if (found.last_far == 0 || found.most_on_a_node == 1) return;
    if (found.last_near != 0) crowds.push_back(is_near);
    crowds.push_back(team.node_rank() == 0);
  }

  // For each group, whether this rank is in it.
  std::vector<bool> pairs;   ///< Within a node, and across nodes.
  std::vector<bool> crowds;  ///< All ranks; then those of one node, and one of each node.
};

/// Collective. Throws on every rank if a device was asked for, and cannot be had.
Setting survey(const detail::Team& team, const Options& options) {
  Setting setting{.mpi = detail::mpi_name(),
                  .kernels = detail::kernels().name,
                  .nodes = tool::take_census(team),
                  .ranks = team.size(),
                  .progress_thread = options.progress_thread,
                  .crowded = tool::is_crowded(team),
                  .compute = options.compute};
  if (options.is_on_device()) setting.device = prepare_devices(options);
  return setting;
}

class Run {
 public:
  /// Throws on every rank if the run cannot start.
  Run(const detail::Team& team, const Plan& plan, const Options& options)
      : team_(team),
        plan_(plan),
        options_(options),
        casting_(team),
        results_{.setting = survey(team, options)},
        table_(team.rank() == 0 ? std::cout : silence_, results_.setting,
               plan.cases(casting_.pairs.size(), casting_.crowds.size())),
        watchdog_(options.time_limit, team.rank() == 0 ? hang_reporter() : nullptr),
        crowds_(open_venues(casting_.crowds)),
        pairs_(team.size() == 2 ? crowds_ : open_venues(casting_.pairs)) {
    const auto lock = watchdog_.hold();
    results_.setting.route = crowds_.front()->group().route;
    table_.introduce();
  }

  /// A failure while measuring may be one rank's alone, and so ends the job.
  void perform() {
    try {
      measure();
    } catch (const std::exception& error) {
      detail::end_job(detail::concat("rank ", team_.rank(), " failed to measure"), error.what());
    }
    const auto lock = watchdog_.hold();
    if (team_.rank() == 0) conclude();
  }

 private:
  /// Null for the groups that this rank is not in.
  using Venues = std::vector<std::shared_ptr<Venue>>;

  Venues open_venues(const std::vector<bool>& groups) {
    Venues venues;
    for (const bool is_member : groups) {
      detail::Comm comm;
      MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, 0, comm.out());
      auto& venue = venues.emplace_back();
      team_.all_or_none([&] {
        if (is_member) venue = std::make_shared<Venue>(std::move(comm), options_, watchdog_);
      });
    }
    return venues;
  }

  template <class Measure>
  void in_each(std::span<const std::shared_ptr<Venue>> venues, Measure measure) {
    for (const auto& venue : venues) {
      if (venue) measure(*venue);
      rest_until_all_arrive(team_.comm());
    }
  }

  template <class Result>
  void record(std::vector<Result>& all, Result result) {
    const auto lock = watchdog_.hold();
    table_.add(all.emplace_back(std::move(result)));
  }

  void measure() {
    for (const StepPattern& pattern : plan_.steps) {
      in_each(crowds_, [&](Venue& venue) {
        for (const StepCase& size : pattern.cases)
          record(results_.steps, race(venue, pattern, size));
      });
    }
    for (const Pattern& pattern : plan_.patterns) {
      in_each(pattern.all_ranks ? std::span(crowds_).first(1) : std::span(pairs_),
              [&](Venue& venue) {
                for (const Size& size : pattern.sizes)
                  record(results_.rows, compete(venue, pattern, size));
              });
    }
    if (!plan_.footprint) return;
    watchdog_.begin(std::string(footprint_name));
    const Footprint footprint = measure_footprint(MPI_COMM_WORLD);
    const auto lock = watchdog_.hold();
    table_.add(results_.footprint.emplace(footprint));
  }

  tool::Watchdog::Report hang_reporter() {
    return [this](const std::string& what, const std::string& contender) {
      results_.hang = detail::concat(
          what, ", so the run stopped there. ",
          contender.empty() ? "" : detail::concat("--skip ", contender, " leaves it out, and "),
          "--time-limit allows more");
      conclude();
    };
  }

  void conclude() {
    table_.finish();
    publish(to_json(results_), options_.outputs);
  }

  const detail::Team& team_;
  const Plan& plan_;
  const Options& options_;
  Casting casting_;
  Results results_;
  std::ostream silence_{nullptr};
  Table table_;
  tool::Watchdog watchdog_;
  Venues crowds_;  // first, as GASNet must start on all ranks
  Venues pairs_;
};

bool try_run(const detail::Team& team, const Plan& plan, const Options& options) {
  try {
    if (team.size() < 2) {
      throw InvalidArgument(
          "bench needs two ranks or more, but has one. Start it as \"mpiexec -n 2 transom bench\", "
          "with the launcher of " +
          detail::mpi_name());
    }
    check_split(options, team.size());
    team.all_or_none([&] {
      if (team.rank() == 0) options.outputs.check();
    });
    Run(team, plan, options).perform();
    return true;
  } catch (const Error& error) {
    if (team.rank() == 0) std::cerr << error.what() << '\n';
    return false;
  }
}

}  // namespace

int run(const Plan& plan, const Options& options) {
  // The watchdog's thread never enters MPI. A higher level would have the rivals take locks.
  const int level =
      options.progress_thread || options.gates ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  return tool::run_job(level, options.time_limit,
                       [&](const detail::Team& team) { return try_run(team, plan, options); });
}

}  // namespace transom::bench
