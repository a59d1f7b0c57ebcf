#pragma once

#include <transom/error.hpp>

#include <gtest/gtest.h>

#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace transom::test {

/// Whether `action` throws a `Kind` whose message holds all of `parts`.
template <class Kind, class Action>
::testing::AssertionResult throws(Action action, std::initializer_list<std::string_view> parts) {
  try {
    static_cast<void>(action());
  } catch (const Kind& error) {
    const std::string_view message = error.what();
    for (const std::string_view part : parts) {
      if (message.find(part) == std::string_view::npos) {
        return ::testing::AssertionFailure() << '"' << message << "\" lacks \"" << part << '"';
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

/// `EXPECT_ERROR(InvalidArgument, v.slice(9, 2), "slice", "9")`
#define EXPECT_ERROR(Kind, expression, ...) \
  EXPECT_TRUE(::transom::test::throws<Kind>([&] { return expression; }, {__VA_ARGS__}))

// NOLINTBEGIN(concurrency-mt-unsafe): tests change the environment while they have one thread

/// Sets an environment variable for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

/// The seed of the random tests: `TEST_SEED`, or 1.
inline unsigned seed() {
  const char* given = std::getenv("TEST_SEED");
  return given != nullptr ? static_cast<unsigned>(std::stoul(given)) : 1;
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace transom::test
