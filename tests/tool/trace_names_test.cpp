#include "core/util/trace.hpp"
#include "support/environment.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <fstream>

namespace transom::detail::trace {
namespace {

TEST(TraceDeathTest, IsValidJsonWhateverBytesANameHas) {
  const std::vector<std::pair<std::string, std::string>> written_and_read{
      {"Gr\u00f6\u00dfe \u20ac \U0001f600", "Gr\u00f6\u00dfe \u20ac \U0001f600"},
      {"Gr\xf6\xdf"
       "e caf\xe9",
       "Gr\u00f6\u00dfe caf\u00e9"},
      {"\"a\\b\"\n", "\"a\\b\"\n"},
      {"\xc0\xaf \xed\xa0\xa0 \xf4\xa0\xa0\xa0 \xe2\xa2",  // overlong, surrogate, too high, cut off
       "\u00c0\u00af \u00ed\u00a0\u00a0 \u00f4\u00a0\u00a0\u00a0 \u00e2\u00a2"}};
  const std::string path = ::testing::TempDir() + "trace " + std::to_string(getpid());
  const auto write_trace = [&] {
    const test::ScopedVariable variable("TRANSOM_TRACE", path.c_str());
    start();
    for (const auto& name : written_and_read) mark(name.first);
    std::_Exit(0);
  };
  EXPECT_EXIT(write_trace(), ::testing::ExitedWithCode(0), "");
  const nlohmann::json events = nlohmann::json::parse(std::ifstream(path)).at("traceEvents");
  std::remove(path.c_str());
  for (std::size_t i = 0; i < written_and_read.size(); ++i)
    EXPECT_EQ(events.at(i + 1).at("name"), written_and_read[i].second);
}

}  // namespace
}  // namespace transom::detail::trace
