#pragma once

#include <utility>

namespace transom::detail {

/// Calls a function when its scope ends, also by an exception.
template <class Function>
class ScopeExit {
 public:
  explicit ScopeExit(Function function) noexcept : function_(std::move(function)) {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  ~ScopeExit() { function_(); }

 private:
  Function function_;
};

}  // namespace transom::detail
