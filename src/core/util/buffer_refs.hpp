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
    if (buffer != nullptr && buffer != latest_.get()) add_unless_recent(*buffer);
  }

  void take_from(BufferRefs& other);
  [[nodiscard]] bool empty() const noexcept { return latest_ == nullptr; }
  void clear() noexcept {
    latest_.reset();
    earlier_.clear();
  }

 private:
  void add_unless_recent(const BufferBase& buffer);

  std::shared_ptr<const BufferBase> latest_;  // apart, as most have no other, and so need no heap
  std::vector<std::shared_ptr<const BufferBase>> earlier_;
};

}  // namespace transom::detail
