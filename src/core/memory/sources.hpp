#pragma once

#include <transom/area/memory_source.hpp>
#include <transom/error.hpp>
#include <transom/export.hpp>

#include <memory>

namespace transom::detail {

/// A source whose memory can become invalid under its buffers, as a heap's can on `close()`.
class TRANSOM_EXPORT RevocableSource {
 public:
  /// A flag that turns false when that happens. Holding it keeps the memory alive until then.
  [[nodiscard]] virtual std::shared_ptr<const bool> validity() const = 0;

 protected:
  ~RevocableSource() = default;
};

/// Returns null if the source is not revocable.
[[nodiscard]] inline std::shared_ptr<const bool> validity_of(const MemorySource& source) {
  const auto* const revocable = dynamic_cast<const RevocableSource*>(&source);
  return revocable != nullptr ? revocable->validity() : nullptr;
}

/// Downcasts an area's source. That can fail, as assigning through an `Area&` replaces the source.
template <class Source>
[[nodiscard]] Source& source_as(MemorySource& source) {
  if (auto* const own = dynamic_cast<Source*>(&source)) return *own;
  throw InvalidState("this area has been assigned one of another kind, and is now only an Area");
}

}  // namespace transom::detail
