#pragma once

namespace transom::detail {

/// Where the application made a call, for the checked mode's reports. It stands in for
/// `std::source_location`, which Clang 14 lacks.
struct CallSite {
  [[nodiscard]] static constexpr CallSite here(const char* file = __builtin_FILE(),
                                               int line = __builtin_LINE()) noexcept {
    return CallSite(file, line);
  }

  constexpr CallSite() = default;
  constexpr explicit CallSite(const char* in, int at) noexcept : file(in), line(at) {}

  const char* file = "";
  int line = 0;  ///< 0 if unknown.
};

}  // namespace transom::detail
