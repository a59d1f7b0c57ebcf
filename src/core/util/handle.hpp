#pragma once

#include <utility>

namespace transom::detail {

/// Owns one handle. `Kind` gives its type, its null value and how it is freed.
template <class Kind>
class Handle {
 public:
  using Raw = decltype(Kind::null());

  Handle() = default;
  explicit Handle(Raw raw) noexcept : raw_(raw) {}
  Handle(Handle&& other) noexcept : raw_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    Handle old(std::move(other));
    std::swap(raw_, old.raw_);
    return *this;
  }
  ~Handle() {
    if (*this) Kind::free(raw_);
  }

  explicit operator bool() const noexcept { return raw_ != Kind::null(); }
  [[nodiscard]] Raw get() const noexcept { return raw_; }

  /// Where a call may store a new handle. This one must be empty.
  [[nodiscard]] Raw* out() noexcept { return &raw_; }

  /// Gives the handle up without freeing it.
  Raw release() noexcept { return std::exchange(raw_, Kind::null()); }

 private:
  Raw raw_ = Kind::null();
};

}  // namespace transom::detail
