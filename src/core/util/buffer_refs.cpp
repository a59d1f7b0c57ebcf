#include "core/util/buffer_refs.hpp"

#include <algorithm>
#include <span>

namespace transom::detail {

void BufferRefs::add_unless_recent(const BufferBase& buffer) {
  const auto recent = std::span(earlier_).last(std::min<std::size_t>(earlier_.size(), 7));
  if (std::ranges::any_of(recent, [&](const auto& kept) { return kept.get() == &buffer; })) return;
  if (latest_) earlier_.push_back(latest_);
  latest_ = buffer.shared_from_this();
}

void BufferRefs::take_from(BufferRefs& other) {
  for (const auto& buffer : other.earlier_) add(buffer.get());
  add(other.latest_.get());
  other.clear();
}

}  // namespace transom::detail
