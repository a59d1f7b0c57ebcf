#pragma once

#include "core/copy/copy_plan.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// Where the results of a batch's gets and atomics go, in the order of its reply.
class TRANSOM_EXPORT Deliveries {
 public:
  void add(std::uintptr_t address, std::size_t bytes) {
    results_.push_back({address, bytes});
    bytes_ += bytes;
  }

  /// Takes the destination of a plan, and copies its list of indices.
  void add(const CopyPlan& plan);

  /// The size of all results.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool empty() const noexcept { return results_.empty(); }

  /// Roughly the memory that this and the reply take.
  [[nodiscard]] std::size_t weight() const noexcept {
    return bytes_ + results_.size() * sizeof(Result) + planned_.size() * sizeof(Planned);
  }

  /// Copies the results out of a reply. It skips those at the offsets in `holes`, which ascend, as
  /// the target refused their requests.
  void deliver(const std::byte* reply, std::span<const std::uint64_t> holes) const;

 private:
  /// Small gets come by the thousand, so only a result that is not one run has a plan.
  struct Result {
    static constexpr std::uintptr_t by_plan = 0;

    std::uintptr_t address;
    std::size_t bytes;
  };

  struct Planned {
    CopyPlan plan;
    std::shared_ptr<const std::vector<std::byte>> indices;  // which `plan` points into
  };

  std::vector<Result> results_;
  std::vector<Planned> planned_;
  std::size_t bytes_ = 0;
};

}  // namespace transom::detail
