#include "faults/injector.hpp"

#ifdef TEST_WITH_SIMULATOR
#include "sim/sim.hpp"
#endif

#include <mpi.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <system_error>

extern "C" const char __executable_start;

namespace transom::test::faults {
namespace {

struct State {
  std::mutex mutex;
  std::optional<int> rank;
  std::string faults;
  std::size_t strikes = 0;
  const char* phase = "";
  std::set<std::pair<const void*, const char*>> reached;
  std::ofstream sites;
  std::map<std::string_view, std::size_t> calls;
};

/// Never destroyed, as the library's own statics call in here as they go.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

Word failure_of(std::string_view function) {
  constexpr Word cuda_out_of_memory = 2;
  constexpr Word cuda_unknown = 999;
  errno = ENOMEM;
  if (function.starts_with("MPI_")) return MPI_ERR_OTHER;
  if (function.starts_with("cudaMalloc") || function == "cudaHostAlloc") return cuda_out_of_memory;
  if (function.find("cuda") != std::string_view::npos) return cuda_unknown;
  if (function.starts_with("posix_")) return ENOMEM;
  if (function == "hwloc_bitmap_alloc") return 0;
  if (function.find("start_thread") != std::string_view::npos) {
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
  }
  return -1;
}

}  // namespace

std::optional<Word> intercept(std::string_view function, const void* site) {
  State& all = state();
  const std::scoped_lock lock(all.mutex);
  if (all.rank && all.reached.emplace(site, all.phase).second) {
    std::ostringstream line;
    line << *all.rank << ' ' << function << ' ' << std::hex
         << static_cast<const char*>(site) - &__executable_start << ' ' << all.phase;
    all.sites << line.str() << std::endl;  // at once, as the job may be ended
    if (all.faults.find(',' + line.str() + ',') != std::string::npos) {
      std::fprintf(stderr, "struck: %s\n", line.str().c_str());
#ifdef TEST_WITH_SIMULATOR
      // After another failure this asks whether the GPU is lost, and the answer has to be true.
      if (all.strikes++ > 0 && function == "cudaStreamQuery") sim::lose_context();
#endif
      return failure_of(function);
    }
  }
  ++all.calls[function];
  return std::nullopt;
}

void arm(int rank, const std::string& faults) {
  const std::scoped_lock lock(state().mutex);
  state().rank = rank;
  state().faults = ',' + faults + ',';
  state().sites.open("sites." + std::to_string(rank));
}

void enter_phase(const char* name) {
  const std::scoped_lock lock(state().mutex);
  state().phase = name;
}

std::size_t calls(std::string_view function) { return state().calls[function]; }

}  // namespace transom::test::faults
