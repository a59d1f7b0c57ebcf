#include "tool/job/job.hpp"

#include "core/util/launcher.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/installation.hpp"
#include "tool/job/watchdog.hpp"

#include <transom/error.hpp>

#include <cstdlib>
#include <iostream>

namespace transom::tool {
namespace {

template <class Step>
auto with_watchdog(const char* work, std::chrono::nanoseconds time_limit, Step step) {
  const Watchdog::HangHandler on_hang = [](const std::string& what,
                                           const std::string& /*variant*/) {
    detail::warn(what + ". Check that plain MPI programs run here, or raise --time-limit");
  };
  Watchdog watchdog(time_limit + std::chrono::seconds(10),
                    detail::is_first_process() ? on_hang : nullptr);
  watchdog.begin(work);
  return step();
}

}  // namespace

int run_job(int thread_level, std::chrono::nanoseconds time_limit,
            const std::function<bool(const detail::Team&)>& work) {
  int provided = 0;
  with_watchdog("starting MPI", time_limit,
                [&] { MPI_Init_thread(nullptr, nullptr, thread_level, &provided); });
  bool has_succeeded = false;
  try {
    detail::require_own_mpi_family();
    has_succeeded = work(with_watchdog("the first message between ranks", time_limit,
                                       [] { return detail::Team(MPI_COMM_WORLD); }));
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
  }
  with_watchdog("ending MPI", time_limit, MPI_Finalize);
  return has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace transom::tool
