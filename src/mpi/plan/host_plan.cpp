#include "mpi/plan/host_plan.hpp"

#include "mpi/comm/collectives.hpp"
#include "mpi/plan/packing.hpp"

namespace transom::detail::plan {

void HostPlan::reserve() {
  for (std::size_t i = 0; i < peers_.size(); ++i)
    sizes_[i] = {peers_[i].cells[root] * reserved_, peers_[i].cells[leaf] * reserved_};
  all_or_none(team(), [&] { neighbours_.reserve(sizes_, reserved_); });
}

void HostPlan::check_access() {
  for (const Field& field : fields_.all()) {
    if (is_on_device(field.view.ptr)) require_on_host(run_name(), "field", field.view.ptr);
  }
  neighbours_.require_access();
}

void HostPlan::send() {
  measure(fields_, sizes_);
  neighbours_.listen(fields_.header(), sizes_);
  transfer(outward, fields_, neighbours_.messages(outward));
  neighbours_.send();
}

/// A redistribution copies its own cells while the others travel, and before those can overwrite
/// them. A halo's fields must stay as they are if a neighbour turns out to differ.
void HostPlan::receive() {
  if (!pattern_.kind.is_halo) transfer_local(fields_);
  neighbours_.receive();
  transfer(inward, fields_, neighbours_.messages(inward));
  if (pattern_.kind.is_halo) transfer_local(fields_);
}

}  // namespace transom::detail::plan
