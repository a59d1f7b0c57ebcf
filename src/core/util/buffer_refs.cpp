#include "core/util/buffer_refs.hpp"

#include <algorithm>
#include <span>

namespace transom::detail {

void BufferRefs::add_unless_recent(const BufferBase& buffer) {
  const auto recent = std::span(buffers_).last(std::min<std::size_t>(buffers_.size(), 8));
  if (std::ranges::none_of(recent, [&](const auto& kept) { return kept.get() == &buffer; })) {
    buffers_.push_back(buffer.shared_from_this());
  }
}

void BufferRefs::take_from(BufferRefs& other) {
  for (const auto& buffer : other.buffers_) add(buffer.get());
  other.clear();
}

}  // namespace transom::detail
