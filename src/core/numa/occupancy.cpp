#include "core/numa/occupancy.hpp"

#include "core/util/settings.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace transom::detail {
namespace {

/// The binding at load time, before the program can narrow it. Empty if the system does not say.
const auto binding_at_load = []() noexcept {
  std::array<std::uint64_t, Processors::words> bits{};
  if (sched_getaffinity(0, sizeof bits, reinterpret_cast<cpu_set_t*>(bits.data())) != 0) bits = {};
  return bits;
}();

/// The library links no OpenMP runtime, so it looks for the program's.
template <class Function>
Function* openmp_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

bool is_openmp_told_to_bind() {
  const auto policy = read_text("OMP_PROC_BIND");
  return (policy && strcasecmp(policy->c_str(), "false") != 0) ||
         std::ranges::any_of(std::array{"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
                             [](const char* name) { return read_text(name).has_value(); });
}

/// The processors that OpenMP binds workers to, or all processors if it binds them and cannot be
/// queried. That is the case for a runtime that is linked statically, loaded privately or not
/// loaded yet, and for LLVM's and its relatives, which would start up and bind the calling thread.
Processors openmp_places() {
  const auto count_places = openmp_function<int()>("omp_get_num_places");
  const auto count_processors = openmp_function<int(int)>("omp_get_place_num_procs");
  const auto list_processors = openmp_function<void(int, int*)>("omp_get_place_proc_ids");
  if (count_places == nullptr || count_processors == nullptr || list_processors == nullptr ||
      openmp_function<void()>("__kmpc_fork_call") != nullptr) {
    return is_openmp_told_to_bind() ? Processors::all() : Processors();
  }
  Processors places;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> members(static_cast<std::size_t>(count_processors(place)));
    list_processors(place, members.data());
    for (const int member : members)
      TRANSOM_HWLOC(hwloc_bitmap_set, places.get(), static_cast<unsigned>(member));
  }
  return places;
}

}  // namespace

Occupancy Occupancy::of_process(const Topology& topology) {
  Processors used = topology.process_binding();
  used.add(Processors(binding_at_load).get());
  used.add(openmp_places().get());
  TRANSOM_HWLOC(hwloc_bitmap_and, used.get(), used.get(),
                hwloc_topology_get_topology_cpuset(topology.get()));
  const auto is_on = [&](const hwloc_obj* core) {
    return hwloc_bitmap_intersects(core->cpuset, used.get()) != 0;
  };
  const bool has_workers = openmp_function<int()>("omp_get_max_threads") != nullptr ||
                           std::ranges::count_if(topology.all_of(HWLOC_OBJ_CORE), is_on) > 1 ||
                           hwloc_bitmap_isequal(used.get(), topology.binding().get()) == 0;
  return {std::move(used), has_workers};
}

Processors Occupancy::claimed(const Topology& topology) const {
  Processors all;
  all.add(processors.get());
  for (const hwloc_obj* core : topology.all_of(HWLOC_OBJ_CORE)) {
    if (has_workers && hwloc_bitmap_intersects(core->cpuset, processors.get()) != 0)
      all.add(core->cpuset);
  }
  return all;
}

Processors Occupancy::helper_binding(const Topology& topology, const Processors& busy,
                                     std::size_t index) const {
  const auto place = topology.place_helper(processors, busy, index);
  if (place && !(has_workers && hwloc_bitmap_isset(processors.get(), *place) != 0))
    return Processors::only(*place);
  Processors own;
  own.add(processors.get());
  return own;
}

}  // namespace transom::detail
