#include "core/util/settings.hpp"

#include "support/matchers.hpp"

#include <algorithm>

namespace transom::test {
namespace {

using namespace std::chrono_literals;

std::optional<bool> switch_for(const char* value) {
  const ScopedVariable setting("TRANSOM_CHECK", value);
  return detail::read_switch("TRANSOM_CHECK");
}

std::optional<std::chrono::nanoseconds> limit_for(const char* value) {
  const ScopedVariable setting("TRANSOM_TIMEOUT", value);
  return detail::read_limit("TRANSOM_TIMEOUT");
}

TEST(Settings, AreReadRegardlessOfCaseAndSpaces) {
  for (const char* on : {"1", "ON", " True\t", "yes\r\n"}) EXPECT_EQ(switch_for(on), true) << on;
  for (const char* off : {"0", "Off", "FALSE", " no"}) EXPECT_EQ(switch_for(off), false) << off;
  for (const char* unset : {"", "  ", "AUTO"}) EXPECT_EQ(switch_for(unset), std::nullopt) << unset;
  for (const char* time : {"90", " 90 S", "1.5min"}) EXPECT_EQ(limit_for(time), 90s) << time;
  for (const char* none : {"0", "0s", " OFF"}) EXPECT_EQ(limit_for(none), std::nullopt) << none;
}

TEST(Settings, ThatAreBadListTheValidOnes) {
  EXPECT_ERROR(InvalidArgument, switch_for("2"), "TRANSOM_CHECK is \"2\"", "auto, on, off, 1, 0");
  for (const char* bad : {"-1", "5m", "1e99", "nan"}) {
    EXPECT_ERROR(InvalidArgument, limit_for(bad), bad, "ms, s, min or h");
  }
}

TEST(Settings, ThatDoNotExistAreFound) {
  const ScopedVariable misspelt("TRANSOM_ROUTES", "rma");
  const ScopedVariable in_lower_case("transom_check", "1");
  const ScopedVariable known("TRANSOM_ROUTE", "rma");
  const ScopedVariable of_a_module("TRANSOM_ROOT", "/opt");
  auto unknown = detail::unknown_settings();
  std::ranges::sort(unknown);
  EXPECT_EQ(unknown, (std::vector<std::string>{"TRANSOM_ROUTES", "transom_check"}));
}

}  // namespace
}  // namespace transom::test
