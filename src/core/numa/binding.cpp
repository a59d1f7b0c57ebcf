#include "core/numa/binding.hpp"

#include "core/util/text.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string_view>

namespace transom::detail {
namespace {

bool is_fast_kind(const hwloc_obj* node) {
  const std::string_view kind = node->subtype != nullptr ? node->subtype : "";
  return kind == "HBM" || kind == "MCDRAM";
}

bool is_plain_kind(const hwloc_obj* node) {
  return node->subtype == nullptr || std::string_view(node->subtype) == "DRAM";
}

/// The nodes near `processor`, or all if none is. Plain memory comes first, as in the system's
/// default, and within each kind the nearest node does.
std::vector<hwloc_obj_t> nodes_near(const Topology& topology, unsigned processor) {
  std::vector<hwloc_obj_t> near = topology.all_of(HWLOC_OBJ_NUMANODE);
  const auto is_far = [&](hwloc_obj_t node) {
    return hwloc_bitmap_isset(node->cpuset, processor) == 0;
  };
  if (!std::ranges::all_of(near, is_far)) std::erase_if(near, is_far);
  std::ranges::stable_sort(near, {}, [](hwloc_obj_t node) {
    return std::pair(!is_plain_kind(node), hwloc_bitmap_weight(node->cpuset));
  });
  return near;
}

/// Higher is better.
double merit_of(const Topology& topology, hwloc_obj_t node, Merit merit, unsigned processor) {
  if (merit == Merit::capacity) return static_cast<double>(node->attr->numanode.local_memory);
  const Processors only = Processors::only(processor);
  hwloc_location from{};
  from.type = HWLOC_LOCATION_TYPE_CPUSET;
  from.location.cpuset = only.get();
  const bool is_speed = merit == Merit::bandwidth;
  hwloc_uint64_t value = 0;
  if (hwloc_memattr_get_value(topology.get(),
                              is_speed ? HWLOC_MEMATTR_ID_BANDWIDTH : HWLOC_MEMATTR_ID_LATENCY,
                              node, &from, 0, &value) != 0 ||
      value == 0) {
    return is_speed && is_fast_kind(node) ? 0.5 : 0;  // hwloc has no figure
  }
  return is_speed ? static_cast<double>(value) : 1 / static_cast<double>(value);
}

}  // namespace

std::vector<unsigned> choose_nodes(const Topology& topology, const Placement& placement,
                                   unsigned processor) {
  const NumaPolicy& policy = Access::inside(placement);
  if (policy.merit > Merit::capacity)
    throw InvalidArgument("a placement has a merit that does not exist");
  if (policy.policy == Policy::nearest) return {nodes_near(topology, processor).front()->os_index};
  if (policy.policy == Policy::best) {
    const auto merit = [&](hwloc_obj_t node) {
      return merit_of(topology, node, policy.merit, processor);
    };
    return {std::ranges::max(nodes_near(topology, processor), {}, merit)->os_index};
  }

  std::vector<unsigned> all;
  for (const hwloc_obj* node : topology.all_of(HWLOC_OBJ_NUMANODE)) all.push_back(node->os_index);
  std::ranges::sort(all);
  if (policy.nodes.empty() && policy.policy == Policy::interleave) return all;
  if (policy.nodes.empty())
    throw InvalidArgument("a placement names no NUMA node. There are: " + join(all));
  for (const unsigned node : policy.nodes) {
    if (std::ranges::count(all, node) > 0) continue;
    throw InvalidArgument(concat("there is no NUMA node ", node,
                                 " that this process may use. There are: ", join(all)));
  }
  std::erase_if(all, [&](unsigned node) { return std::ranges::count(policy.nodes, node) == 0; });
  return all;
}

Binding::Binding(std::shared_ptr<const Topology> topology, const Placement& placement)
    : topology_(std::move(topology)),
      policy_(Access::inside(placement).policy),
      nodes_(choose_nodes(*topology_, placement, current_processor())) {
  static std::atomic<bool> has_warned = false;
  if (hwloc_topology_is_thissystem(topology_->get()) != 0 || has_warned.exchange(true)) return;
  warn(
      "memory is NOT being bound, as hwloc has been given a topology that may be another "
      "machine's. If it is this one's, set HWLOC_THISSYSTEM=1");
}

void Binding::apply(std::span<std::byte> memory) const {
  if (memory.empty()) return;
  const Processors set;
  for (const unsigned node : nodes_) TRANSOM_HWLOC(hwloc_bitmap_set, set.get(), node);
  // Without the strict flag, hwloc binds by preference.
  const int flags = HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_MIGRATE |
                    (policy_ == Policy::prefer ? 0 : HWLOC_MEMBIND_STRICT);
  const auto how = policy_ == Policy::interleave ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND;
  if (hwloc_set_area_membind(topology_->get(), memory.data(), memory.size(), set.get(), how,
                             flags) == 0)
    return;
  throw Error(concat("the system forbids binding memory to NUMA node ", join(nodes_), ": ",
                     system_error_text(errno), ". A container may need the capability SYS_NICE"));
}

std::vector<unsigned> Binding::locate(std::span<const std::byte> memory) const {
  const Processors set;
  TRANSOM_HWLOC(hwloc_get_area_memlocation, topology_->get(), memory.data(), memory.size(),
                set.get(), HWLOC_MEMBIND_BYNODESET);
  return set.members();
}

}  // namespace transom::detail
