#include "core/copy/copy.hpp"
#include "core/numa/binding.hpp"

#include <transom/area/numa_area.hpp>
#include <transom/area/replicas.hpp>

#include <algorithm>

namespace transom::detail {

ReplicaSet::ReplicaSet(const ViewDescriptor& source, std::size_t alignment, Pages pages) {
  const auto topology = Topology::shared();
  std::vector<unsigned> nodes;
  for (const hwloc_obj* processor : topology->all_of(HWLOC_OBJ_PU)) {
    const unsigned node =
        choose_nodes(*topology, Placement::nearest(), processor->os_index).front();
    const auto index = static_cast<std::size_t>(std::ranges::find(nodes, node) - nodes.begin());
    if (index == nodes.size()) nodes.push_back(node);
    by_processor_.resize(std::max<std::size_t>(by_processor_.size(), processor->os_index + 1));
    by_processor_[processor->os_index] = index;
  }
  for (const unsigned node : nodes) {
    copies_.push_back(
        NumaArea(Placement::bind({node}), pages)
            .allocate<std::byte>(source.size() * source.element_size, {alignment, "a replica"}));
  }
  refresh(source);
}

void ReplicaSet::refresh(const ViewDescriptor& source) {
  require_on_host("refresh", "source", source.ptr);
  for (Buffer<std::byte>& replica : copies_) {
    ViewDescriptor flat = Access::descriptor(replica.view());
    flat.element_size = source.element_size;
    flat.extents[0] /= source.element_size;
    flat.strides[0] = static_cast<std::ptrdiff_t>(source.element_size);
    copy(CopyPlan("refresh", flat, source));
  }
}

const std::byte* ReplicaSet::nearest() const noexcept {
  const unsigned processor = current_processor();
  if (copies_.empty()) return nullptr;
  return copies_[processor < by_processor_.size() ? by_processor_[processor] : 0].data();
}

}  // namespace transom::detail
