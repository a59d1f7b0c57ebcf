#include "core/util/quantities.hpp"

#include <gtest/gtest.h>

namespace transom::detail {
namespace {

using namespace std::chrono_literals;

TEST(Sizes, AreReadAsPeopleTypeThem) {
  for (const char* text : {"65536", "64k", "64K", "64KiB", "64 kb", " 64kib\r\n", "0.0625M"}) {
    EXPECT_EQ(parse_size(text), 65536U) << text;
  }
  EXPECT_EQ(parse_size("8B"), 8U);
  EXPECT_EQ(parse_size("1.5G"), std::size_t{3} << 29U);
}

TEST(Sizes, ThatAreNoWholeNumberOfBytesAreRefused) {
  for (const char* text :
       {"", "k", "-1", "1.5", "64q", "8ib", "1k1", "nan", "inf", "1e30", "0x10"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Durations, AreReadAsPeopleTypeThem) {
  for (const char* text : {"1500us", "1.5ms", " 1.5 MS ", "0.0015s", "1500\u00b5s"}) {
    EXPECT_EQ(parse_duration(text, {}), 1500us) << text;
  }
  EXPECT_EQ(parse_duration("2min", {}), 120s);
  EXPECT_EQ(parse_duration("30", 1s), 30s);
  EXPECT_EQ(parse_duration("0", {}), 0s);
}

TEST(Durations, WithoutAKnownUnitOrBeyondTheClockAreRefused) {
  for (const char* text : {"", "30", "5m", "-1s", "s", "1e300h", "nans"}) {
    EXPECT_EQ(parse_duration(text, {}), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace transom::detail
