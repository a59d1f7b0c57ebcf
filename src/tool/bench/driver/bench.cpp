#include "tool/bench/driver/bench.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/installation.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/driver/json.hpp"
#include "tool/bench/driver/recorder.hpp"
#include "tool/bench/patterns/patterns.hpp"
#include "tool/bench/steps/steps.hpp"
#include "tool/job/job.hpp"

#include <iostream>

namespace transom::bench {
namespace {

/// A barrier that sleeps, to leave the cores to the ranks that are still measuring.
void sleeping_barrier(MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

/// Chooses the groups of ranks that measure. Rank 0 is in every group, and so has all results.
struct GroupSelection {
  /// Collective.
  explicit GroupSelection(const detail::Team& team) {
    const bool on_first_node = team.node_ranks().front() == 0;
    struct Maxima {
      std::uint64_t last_local;
      std::uint64_t last_remote;
      std::uint64_t largest_node;
    };
    const auto rank = static_cast<std::uint64_t>(team.rank());
    const Maxima found = detail::allreduce_max(
        team, Maxima{on_first_node ? rank : 0, on_first_node ? 0 : rank, team.node_ranks().size()});
    for (const std::uint64_t partner : {found.last_local, found.last_remote}) {
      if (partner != 0) pairs.push_back(rank == 0 || rank == partner);
    }
    step_groups.push_back(true);
    if (found.last_remote == 0 || found.largest_node == 1) return;
    if (found.last_local != 0) step_groups.push_back(on_first_node);
    step_groups.push_back(team.node_rank() == 0);
  }

  // Each element says whether this rank is a member of one group.
  std::vector<bool> pairs;        ///< A pair within a node, and a pair across nodes.
  std::vector<bool> step_groups;  ///< All ranks, the first node's ranks, and one rank per node.
};

/// Collective. Throws on every rank if `--memory device` was given, but no device can be used.
Environment query_environment(const detail::Team& team, const Options& options) {
  Environment environment{.mpi = detail::mpi_name(),
                          .nodes = tool::gather_node_map(team),
                          .ranks = team.size(),
                          .oversubscribed = tool::is_oversubscribed(team)};
  if (options.is_on_device()) environment.device = prepare_devices(options);
  return environment;
}

class Benchmark {
 public:
  /// Throws on every rank if the run cannot start.
  Benchmark(const detail::Team& team, const Plan& plan, const Options& options)
      : team_(team),
        plan_(plan),
        options_(options),
        selection_(team),
        recorder_(create_recorder()),
        interruption_(recorder_ ? recorder_->signal_handler() : nullptr),
        watchdog_(options.time_limit, recorder_ ? recorder_->hang_handler() : nullptr),
        step_groups_(create_groups(selection_.step_groups)),
        pairs_(team.size() == 2 ? step_groups_ : create_groups(selection_.pairs)) {
    if (recorder_) recorder_->set_route(step_groups_.front()->info().default_name());
  }

  /// An error while measuring ends the job, because the other ranks may not see it.
  void run() {
    try {
      measure();
    } catch (const std::exception& error) {
      detail::end_job(detail::concat("rank ", team_.rank(), " failed to measure"), error.what());
    }
    const auto lock = watchdog_.lock();
    if (recorder_) recorder_->finish();
  }

 private:
  /// An element is null if this rank is not a member of that group.
  using RankGroups = std::vector<std::shared_ptr<RankGroup>>;

  /// Collective. Only the first rank gets one.
  [[nodiscard]] std::unique_ptr<Recorder> create_recorder() const {
    const Environment environment = query_environment(team_, options_);
    if (team_.rank() != 0) return nullptr;
    return std::make_unique<Recorder>(
        begin_document(options_, environment),
        plan_.cases(selection_.pairs.size(), selection_.step_groups.size()), options_);
  }

  RankGroups create_groups(const std::vector<bool>& groups) {
    RankGroups rank_groups;
    for (const bool is_member : groups) {
      detail::Comm comm;
      MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, 0, comm.out());
      auto& group = rank_groups.emplace_back();
      detail::all_or_none(team_, [&] {
        if (!is_member) return;
        group = std::make_shared<RankGroup>(std::move(comm), options_, watchdog_, try_device_area);
      });
    }
    return rank_groups;
  }

  template <class Measure>
  void for_each_group(std::span<const std::shared_ptr<RankGroup>> rank_groups, Measure measure) {
    for (const auto& group : rank_groups) {
      if (group) measure(*group);
      sleeping_barrier(team_.comm());
    }
  }

  template <class Measure>
  void record(std::string_view pattern, const std::string& label, Measure measure) {
    if (recorder_) recorder_->begin_case(pattern, label);
    const auto result = measure();
    const auto lock = watchdog_.lock();
    if (recorder_) recorder_->add(to_json(result));
  }

  void measure() {
    for (const StepPattern& pattern : plan_.steps) {
      for_each_group(step_groups_, [&](RankGroup& group) {
        for (const StepCase& size : pattern.cases) {
          record(pattern.name, size.label(group.info().ranks).size,
                 [&] { return measure_step(group, pattern, size); });
        }
      });
    }
    for (const Pattern& pattern : plan_.patterns) {
      const auto groups = pattern.all_ranks ? std::span(step_groups_).first(1) : std::span(pairs_);
      for_each_group(groups, [&](RankGroup& group) {
        for (const Size& size : pattern.sizes) {
          record(pattern.name, size.label(), [&] { return measure_case(group, pattern, size); });
        }
      });
    }
    if (!plan_.footprint) return;
    watchdog_.begin(std::string(footprint_name));
    record(footprint_name, "", [] { return measure_footprint(MPI_COMM_WORLD); });
  }

  const detail::Team& team_;
  const Plan& plan_;
  const Options& options_;
  GroupSelection selection_;
  std::unique_ptr<Recorder> recorder_;
  tool::Interruption interruption_;
  tool::Watchdog watchdog_;
  RankGroups step_groups_;  // These are created first, because GASNet must start on all ranks.
  RankGroups pairs_;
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
    detail::all_or_none(team, [&] {
      if (team.rank() == 0) options.check_outputs();
    });
    Benchmark(team, plan, options).run();
    return true;
  } catch (const Error& error) {
    if (team.rank() == 0) std::cerr << error.what() << '\n';
    return false;
  }
}

}  // namespace

int run(const Plan& plan, const Options& options) {
  // The watchdog's thread never calls MPI. A higher level would slow the baselines with locks.
  const int level =
      options.progress_thread || options.gates ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  return tool::run_job(level, options.time_limit,
                       [&](const detail::Team& team) { return try_run(team, plan, options); });
}

}  // namespace transom::bench
