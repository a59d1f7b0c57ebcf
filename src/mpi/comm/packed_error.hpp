#pragma once

#include <transom/error.hpp>

#include <array>
#include <exception>
#include <string_view>

namespace transom::detail {

/// An exception as plain bytes, which can be sent to other ranks and thrown there.
class PackedError {
 public:
  PackedError() = default;

  /// `std::bad_alloc` becomes OutOfMemory, and any other foreign exception a plain Error.
  explicit PackedError(const std::exception_ptr& failure) noexcept;

  /// Throws an error of the original's class, which names the `rank` that it came from. An error
  /// that has crossed ranks before keeps the rank that it names.
  [[noreturn]] void raise(int rank) const;

 private:
  void store(ErrorCode code, std::string_view text) noexcept;

  ErrorCode code_ = ErrorCode::other;
  std::array<char, 1023> text_{};
};

}  // namespace transom::detail
