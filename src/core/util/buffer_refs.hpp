#pragma once

#include <transom/layout/detail/view_descriptor.hpp>

#include <memory>
#include <vector>

namespace transom::detail {

/// Keeps buffers alive for the requests on them.
class Pins {
 public:
  void add(const Owner* owner) {
    if (owner == nullptr || (!owners_.empty() && owners_.back().get() == owner)) return;
    add_unless_recent(*owner);
  }

  void take_from(Pins& other);
  [[nodiscard]] bool empty() const noexcept { return owners_.empty(); }
  void clear() noexcept { owners_.clear(); }

 private:
  void add_unless_recent(const Owner& owner);
  std::vector<std::shared_ptr<const Owner>> owners_;
};

}  // namespace transom::detail
