#include "core/numa/topology.hpp"

#include "core/util/text.hpp"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <mutex>

namespace transom::detail {

std::string failure_of(const char* call) {
  return concat(call, " failed: ", system_error_text(errno));
}

unsigned current_processor() noexcept { return static_cast<unsigned>(std::max(sched_getcpu(), 0)); }

Processors::Processors() : bitmap_(hwloc_bitmap_alloc(), hwloc_bitmap_free) {
  if (!bitmap_) throw OutOfMemory(failure_of("hwloc_bitmap_alloc"));
}

Processors::Processors(const std::array<std::uint64_t, words>& bits) : Processors() {
  for (unsigned i = 0; i < words; ++i) TRANSOM_HWLOC(hwloc_bitmap_set_ith_ulong, get(), i, bits[i]);
}

Processors Processors::all() {
  Processors every;
  hwloc_bitmap_fill(every.get());
  return every;
}

Processors Processors::only(unsigned member) {
  Processors one;
  TRANSOM_HWLOC(hwloc_bitmap_only, one.get(), member);
  return one;
}

void Processors::add(hwloc_const_bitmap_t others) {
  TRANSOM_HWLOC(hwloc_bitmap_or, bitmap_.get(), bitmap_.get(), others);
}

std::vector<unsigned> Processors::members() const {
  std::vector<unsigned> all;
  for (int next = -1; (next = hwloc_bitmap_next(get(), next)) >= 0;)
    all.push_back(static_cast<unsigned>(next));
  return all;
}

std::array<std::uint64_t, Processors::words> Processors::to_words() const {
  std::array<std::uint64_t, words> bits{};
  for (unsigned i = 0; i < words; ++i) bits[i] = hwloc_bitmap_to_ith_ulong(get(), i);
  return bits;
}

Topology::Handle Topology::blank() {
  hwloc_topology_t made = nullptr;
  TRANSOM_HWLOC(hwloc_topology_init, &made);
  return {made, hwloc_topology_destroy};
}

Topology::Topology(const char* synthetic) : topology_(blank()) {
  if (synthetic != nullptr) TRANSOM_HWLOC(hwloc_topology_set_synthetic, topology_.get(), synthetic);
  TRANSOM_HWLOC(hwloc_topology_load, topology_.get());
}

Topology::Topology(WithDevices /*tag*/) : topology_(blank()) {
  TRANSOM_HWLOC(hwloc_topology_set_type_filter, topology_.get(), HWLOC_OBJ_PCI_DEVICE,
                HWLOC_TYPE_FILTER_KEEP_ALL);
  TRANSOM_HWLOC(hwloc_topology_load, topology_.get());
}

unsigned Topology::distance(const Processors& own, const char* bus_id) const {
  hwloc_obj* const device = hwloc_get_pcidev_by_busidstring(topology_.get(), bus_id);
  if (device == nullptr) return 0;
  unsigned levels = 0;
  for (const hwloc_obj* around = hwloc_get_non_io_ancestor_obj(topology_.get(), device);
       around->parent != nullptr && hwloc_bitmap_isincluded(own.get(), around->cpuset) == 0;
       around = around->parent) {
    ++levels;
  }
  return levels;
}

Processors Topology::binding() const {
  Processors bound;
  TRANSOM_HWLOC(hwloc_get_cpubind, topology_.get(), bound.get(), HWLOC_CPUBIND_THREAD);
  return bound;
}

Processors Topology::process_binding() const {
  Processors bound;
  TRANSOM_HWLOC(hwloc_get_cpubind, get(), bound.get(), HWLOC_CPUBIND_PROCESS);
  return bound;
}

std::shared_ptr<const Topology> Topology::shared() {
  static std::mutex mutex;
  static std::weak_ptr<const Topology> loaded;
  const std::scoped_lock lock(mutex);
  auto topology = loaded.lock();
  if (!topology) loaded = topology = std::make_shared<const Topology>();
  return topology;
}

std::vector<hwloc_obj_t> Topology::all_of(hwloc_obj_type_t type) const {
  std::vector<hwloc_obj_t> all;
  for (hwloc_obj_t next = nullptr;
       (next = hwloc_get_next_obj_by_type(get(), type, next)) != nullptr;)
    all.push_back(next);
  return all;
}

std::vector<unsigned> Topology::other_cores(const Processors& allowed, unsigned own) const {
  const auto core_of = [](hwloc_obj_t unit) {
    return unit->parent->type == HWLOC_OBJ_CORE ? unit->parent : unit;
  };
  hwloc_obj* const home = hwloc_get_pu_obj_by_os_index(get(), own);
  std::vector<hwloc_obj_t> units;
  for (hwloc_obj_t unit : all_of(HWLOC_OBJ_PU)) {
    if (hwloc_bitmap_isset(allowed.get(), unit->os_index) == 0 ||
        (home != nullptr && core_of(unit) == core_of(home)) ||
        (!units.empty() && core_of(unit) == core_of(units.back()))) {
      continue;
    }
    units.push_back(unit);
  }
  std::ranges::stable_sort(units, std::greater(), [&](hwloc_obj_t unit) {
    return home != nullptr ? hwloc_get_common_ancestor_obj(get(), home, unit)->depth : 0;
  });
  std::vector<unsigned> numbers(units.size());
  std::ranges::transform(units, numbers.begin(), &hwloc_obj::os_index);
  return numbers;
}

std::optional<unsigned> Topology::place_helper(const Processors& own, const Processors& busy,
                                               std::size_t index) const {
  const hwloc_obj* const home = hwloc_get_obj_covering_cpuset(topology_.get(), own.get());
  for (const hwloc_obj* around = home; around != nullptr; around = around->parent) {
    const Processors idle;
    TRANSOM_HWLOC(hwloc_bitmap_andnot, idle.get(), around->cpuset, busy.get());
    const std::vector<unsigned> candidates = idle.members();
    if (!candidates.empty()) return candidates[index % candidates.size()];
    if (around->type == HWLOC_OBJ_PACKAGE) break;
  }
  if (home == nullptr || home->type != HWLOC_OBJ_CORE) return std::nullopt;
  return static_cast<unsigned>(hwloc_bitmap_last(own.get()));
}

void Topology::bind(hwloc_thread_t thread, unsigned processor) const {
  bind(thread, Processors::only(processor));
}

void Topology::bind(hwloc_thread_t thread, const Processors& processors) const {
  if (hwloc_set_thread_cpubind(topology_.get(), thread, processors.get(), 0) == 0) return;
  const std::string failure = failure_of("hwloc_set_thread_cpubind");
  const std::vector<unsigned> numbers = processors.members();
  warn(concat("a helper thread is not bound to processor", numbers.size() == 1 ? " " : "s ",
              join(numbers), ", as ", failure));
}

}  // namespace transom::detail
