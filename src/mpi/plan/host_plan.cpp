#include "mpi/plan/host_plan.hpp"

#include "core/util/arithmetic.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/packing.hpp"

namespace transom::detail::plan {

void HostPlan::reserve() {
  for (std::size_t i = 0; i < peers_.size(); ++i)  // a reduction's messages go the other way
    sizes_[i].fill(std::ranges::max(peers_[i].cells) * reserved_);
  all_or_none(team(), [&] { neighbours_.reserve(sizes_, reserved_); });
}

void HostPlan::check_access() {
  for (const Field& field : fields_.all()) {
    if (is_on_device(field.view.ptr)) require_on_host(run_name(), "field", field.view.ptr);
  }
  neighbours_.require_access();
}

void HostPlan::send(Finish /*finish*/) {
  measure(fields_, sizes_);
  neighbours_.listen(fields_.header(), sizes_);
  pack_messages();
  neighbours_.send();
}

void HostPlan::pack_messages() {
  constexpr std::size_t least_streamed = 8 * kib;
  const auto may_stream = [&](std::size_t peer) {
    return sizes_[peer][outward] >= least_streamed && neighbours_.shares_memory(peer);
  };
  const auto pack_by = [&](Stores stores) {
    for (std::size_t i = 0; i < peers_.size(); ++i) stores_[i] = may_stream(i) ? stores : cached;
    pack(fields_, neighbours_.messages(outward), stores_);
  };
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < peers_.size(); ++i) bytes += may_stream(i) ? sizes_[i][outward] : 0;
  bytes == 0 ? pack_by(cached) : choices_[fields_.role(outward)].run(bytes, pack_by);
}

/// A redistribution copies its own cells while the others travel, and before those can overwrite
/// them. A halo's fields must stay as they are if a neighbour turns out to differ.
void HostPlan::receive() {
  if (!pattern_.kind.is_halo) transfer_local(fields_);
  neighbours_.receive();
  unpack(fields_, neighbours_.messages(inward));
  if (pattern_.kind.is_halo) transfer_local(fields_);
}

}  // namespace transom::detail::plan
