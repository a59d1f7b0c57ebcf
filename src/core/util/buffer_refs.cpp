#include "core/util/buffer_refs.hpp"

#include <algorithm>
#include <span>

namespace transom::detail {

void Pins::add_unless_recent(const Owner& owner) {
  const auto recent = std::span(owners_).last(std::min<std::size_t>(owners_.size(), 8));
  if (std::ranges::none_of(recent, [&](const auto& kept) { return kept.get() == &owner; })) {
    owners_.push_back(owner.shared_from_this());
  }
}

void Pins::take_from(Pins& other) {
  for (const auto& owner : other.owners_) add(owner.get());
  other.clear();
}

}  // namespace transom::detail
