// Handles errors as the manual advises: it leaves its work, and finalizes.

#include "faults/injector.hpp"
#include "faults/tour.hpp"
#include "support/spy.hpp"

#include <regex>
#include <thread>

namespace transom::test {
namespace {

void tour() {
  faults::enter_phase("first");
  const WindowArea first(MPI_COMM_WORLD, {.progress_thread = false});
  const bool is_one_node = first.node_ranks().size() == 2;
  const auto by = [](const char* phase, WindowAreaOptions options) {
    faults::enter_phase(phase);
    options.heap_bytes = 4096;
    tour_route(options);
  };
  by("auto", {.progress_thread = false, .placement = Placement::nearest()});
  if (is_one_node) {
    by("rma", {.route = Route::rma, .progress_thread = false});
    by("timed", {.route = Route::rma, .progress_thread = false, .timeout = std::chrono::hours(1)});
  } else {
    // So that the trace says whom the other waits for.
    if (first.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    Engine(first).fence();
  }
  by("message", {.route = Route::message, .progress_thread = false});
  by("thread", {.route = Route::message, .progress_thread = true});
  by("checked", {.progress_thread = false, .check = true});
  faults::enter_phase("refusal");
  try {
    const WindowArea huge(MPI_COMM_WORLD,
                          {.progress_thread = false, .heap_bytes = std::size_t{1} << 44U});
    require(false, "16 TiB were granted");
  } catch (const OutOfMemory&) {
  }
  faults::enter_phase("local");
  tour_local_areas();
#ifdef TEST_WITH_SIMULATOR
  tour_devices();
#endif
}

/// What the failed call itself was to release is excused.
void require_no_leaks(const std::string& fault) {
  using faults::calls;
  const auto was = [&](const char* call) { return std::regex_search(fault, std::regex(call)); };
  const spy::Counts seen = spy::counts();
  require(seen.windows_live + seen.offences == 0, "a window leaked");
  require(seen.communicators_live == 0 || was("MPI_Comm_free "), "a communicator leaked");
  const std::size_t types = calls("MPI_Type_contiguous") + calls("MPI_Type_create_hvector") +
                            calls("MPI_Type_create_hindexed") +
                            calls("MPI_Type_create_hindexed_block");
  require(types == calls("MPI_Type_free") || was("MPI_Type_free"), "a datatype leaked");
  require(calls("open") <= calls("close") + 1 || was(" close "), "more than the trace is open");
#ifdef TEST_WITH_SIMULATOR
  require_no_device_leaks(was("cuda.*(Destroy|Free|Close|Unregister)"));
#endif
}

}  // namespace
}  // namespace transom::test

int main() {
  using namespace transom::test;
  int rank = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &rank);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* const given = std::getenv("TEST_FAULT");  // NOLINT(concurrency-mt-unsafe)
  const std::string fault = given != nullptr ? given : "";
  faults::arm(rank, fault);
  try {
    tour();
  } catch (const transom::Error& error) {
    std::fprintf(stderr, "caught on rank %d: %s\n", rank, error.what());
  }
  faults::enter_phase("finalize");
  MPI_Finalize();
  require_no_leaks(fault);
}
