#pragma once

#include "support/environment.hpp"

#include <transom/error.hpp>

#include <gtest/gtest.h>

#include <initializer_list>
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

}  // namespace transom::test
