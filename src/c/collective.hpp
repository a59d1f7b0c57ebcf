/// \file
/// Keeps the ranks in step when one of them refuses the arguments of a collective call.
#pragma once

#include <transom/area/window_area.hpp>

namespace transom::detail::c {

/// Takes the place of a collective that this rank cannot make. Ranks that make it get a PeerError.
[[gnu::cold]] void withdraw(const WindowArea& area) noexcept;

/// Lives while a collective call checks what the C++ interface cannot be given, such as a null
/// pointer. Unless it is told that the checks have passed, it withdraws this rank from the call.
class ArgumentChecks {
 public:
  explicit ArgumentChecks(const WindowArea& area) noexcept : area_(&area) {}
  ArgumentChecks(const ArgumentChecks&) = delete;
  ArgumentChecks& operator=(const ArgumentChecks&) = delete;
  ~ArgumentChecks() {
    if (area_ != nullptr) withdraw(*area_);
  }

  void passed() noexcept { area_ = nullptr; }

 private:
  const WindowArea* area_;
};

}  // namespace transom::detail::c
