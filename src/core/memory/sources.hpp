/// \file
/// What the library's own kinds of MemorySource share.
#pragma once

#include <transom/area/memory_source.hpp>
#include <transom/error.hpp>

#include <memory>

namespace transom::detail {

/// For a source whose memory can vanish under its buffers, as a heap's does with its area.
class RevocableSource {
 public:
  /// A flag that is then false, and whose owners keep the memory for as long as it need not be.
  [[nodiscard]] virtual std::shared_ptr<const bool> validity() const = 0;

 protected:
  ~RevocableSource() = default;
};

/// Null if the memory lasts.
[[nodiscard]] inline std::shared_ptr<const bool> validity_of(const MemorySource& source) {
  const auto* const revocable = dynamic_cast<const RevocableSource*>(&source);
  return revocable != nullptr ? revocable->validity() : nullptr;
}

/// The source that a kind of area has made itself. An assignment through an `Area&` can replace it.
template <class Source>
[[nodiscard]] Source& source_as(MemorySource& source) {
  if (auto* const own = dynamic_cast<Source*>(&source)) return *own;
  throw InvalidState("this area has been assigned one of another kind, and is now only an Area");
}

}  // namespace transom::detail
