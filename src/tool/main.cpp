// The command line of `transom`.
#include "tool/bench/bench.hpp"
#include "tool/bench/local/contest.hpp"
#include "tool/bench/plan.hpp"

#include <transom/error.hpp>
#include <transom/version.hpp>

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

namespace {

constexpr int usage_error = 2;

/// Help and usage errors come before MPI starts, so the launcher has to say who speaks.
bool is_first_process() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    if (const char* rank = std::getenv(name)) return std::string_view(rank) == "0";
  }
  return true;
}

void add_bench(CLI::App& app, transom::bench::Options& options) {
  CLI::App& bench = *app.add_subcommand(
      "bench", "Measure Transom against plain MPI, one-sided and two-sided. Takes about 20 s.");
  bench.footer("Run it under your MPI's launcher: mpiexec -n 2 transom bench\n\nPatterns:\n" +
               transom::bench::describe_patterns());
  bench.add_option("-p,--pattern", options.patterns, "Run only these patterns")
      ->delimiter(',')
      ->type_name("NAME,...");
  bench.add_option("-s,--size", options.sizes, "Run these sizes, such as 8,64k,1MiB")
      ->delimiter(',')
      ->type_name("SIZE,...");
  bench.add_option("--max-size", options.max_size, "Leave out larger sizes")->type_name("SIZE");
  bench.add_option("--rounds", options.rounds, "Turns that each contender gets at a case")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  bench.add_flag("--progress-thread", options.progress_thread,
                 "Start MPI with MPI_THREAD_MULTIPLE, and run the progress thread");
  bench.add_option("--memory", options.memory, "On a device: ping-pong, bandwidth and face")
      ->transform(CLI::IsMember({"host", "device"}, CLI::ignore_case))
      ->capture_default_str();
  bench.add_flag("--gates", options.gates, "Order staged device copies by gates, not by events");
  bench.add_flag("--cuda-aware", options.cuda_aware,
                 "Add the rival that gives MPI device pointers");
  bench.add_flag("--device-pointers", options.device_pointers, "Have Transom do so too");
  CLI::Option& local = *bench.add_flag("--local", options.local,
                                       "Without MPI or a launcher: pool, transpose and box");
  for (const char* other : {"--size", "--max-size", "--progress-thread", "--memory", "--gates",
                            "--cuda-aware", "--device-pointers"}) {
    local.excludes(other);
  }
  bench.add_option("--json", options.json, "Also write the results to a file")->type_name("FILE");
}

int run(int argc, char** argv) {
  CLI::App app("Shared buffers and asynchronous remote copies for MPI programs.", "transom");
  app.set_version_flag("--version", "transom " + std::string(transom::version));
  app.fallthrough()->require_subcommand(0, 1);
  transom::bench::Options options;
  add_bench(app, options);

  transom::bench::Plan plan;
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
    if (options.local) {
      if (is_first_process()) transom::bench::run_local(options);
      return EXIT_SUCCESS;
    }
    plan = transom::bench::make_plan(options);
  } catch (const CLI::ParseError& error) {
    // Were the others to fail too, the launcher might stop the first before it has spoken.
    if (!is_first_process()) return EXIT_SUCCESS;
    return app.exit(error) == 0 ? EXIT_SUCCESS : usage_error;
  } catch (const transom::InvalidArgument& error) {
    if (!is_first_process()) return EXIT_SUCCESS;
    std::cerr << error.what() << '\n';
    return usage_error;
  }
  return transom::bench::run(plan, options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
