#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <memory>
#include <vector>

namespace transom::detail {

/// Keeps buffers alive for the requests on them.
class TRANSOM_EXPORT BufferRefs {
 public:
  void add(const BufferBase* buffer) {
    if (buffer == nullptr || (!buffers_.empty() && buffers_.back().get() == buffer)) return;
    add_unless_recent(*buffer);
  }

  void take_from(BufferRefs& other);
  [[nodiscard]] bool empty() const noexcept { return buffers_.empty(); }
  void clear() noexcept { buffers_.clear(); }

 private:
  void add_unless_recent(const BufferBase& buffer);
  std::vector<std::shared_ptr<const BufferBase>> buffers_;
};

}  // namespace transom::detail
