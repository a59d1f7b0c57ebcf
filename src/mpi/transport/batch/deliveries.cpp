#include "mpi/transport/batch/deliveries.hpp"

#include "core/copy/copy.hpp"

#include <transom/layout/detail/copy_bytes.hpp>

#include <algorithm>

namespace transom::detail {

void Deliveries::add(const CopyPlan& plan) {
  const CopyPlan::Cursor& start = plan.start(destination);
  if (plan.is_packed(destination) && !start.indices) return add(start.origin, plan.bytes());
  const std::span list = plan.indices(destination);
  auto kept =
      list.empty() ? nullptr : std::make_shared<std::vector<std::byte>>(list.begin(), list.end());
  planned_.push_back({plan.with_indices(destination, kept ? kept->data() : nullptr), kept});
  add(Result::by_plan, plan.bytes());
}

void Deliveries::deliver(const std::byte* reply, std::span<const std::uint64_t> holes) const {
  auto next_planned = planned_.begin();
  std::uint64_t offset = 0;
  for (const auto& [address, bytes] : results_) {
    const CopyPlan* const plan = address == Result::by_plan ? &(next_planned++)->plan : nullptr;
    if (!std::ranges::binary_search(holes, offset)) {
      plan != nullptr ? copy(plan->with_packed(source, reply + offset))
                      : move_elements<1>(to_pointer(address), reply + offset, bytes);
    }
    offset += bytes;
  }
}

}  // namespace transom::detail
