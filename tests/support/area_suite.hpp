/// \file
/// What every local area must do. A program instantiates AnyArea once, with its kinds.
#pragma once

#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

namespace transom::test {

struct AreaKind {
  const char* name;
  std::function<std::shared_ptr<Area>()> make;
  bool on_device = false;
  /// Managed memory is granted beyond what there is, and a request for far more can hang a GPU.
  bool overcommits = false;

  friend std::ostream& operator<<(std::ostream& out, const AreaKind& kind) {
    return out << kind.name;
  }
};

template <class Kind, class... Args>
AreaKind kind_of(const char* name, Args... args) {
  return {name, [=] { return std::make_shared<Kind>(args...); }};
}

class AnyArea : public ::testing::TestWithParam<AreaKind> {
 protected:
  static constexpr std::size_t too_much = std::size_t{1} << 60U;

  std::shared_ptr<Area> area = GetParam().make();
  const bool on_device = GetParam().on_device;
};

TEST_P(AnyArea, GivesAlignedBuffersThatAreApartAndOutliveIt) {
  std::vector<Buffer<int>> buffers;
  for (const std::size_t alignment : {1U, 64U, 256U, 4096U}) {
    for (const std::size_t count : {1U, 1000U, 5001U}) {
      Buffer<int>& buffer =
          buffers.emplace_back(area->allocate<int>(count, {.alignment = alignment}));
      EXPECT_EQ(buffer.size(), count);
      EXPECT_EQ(detail::address_of(buffer.data()) % std::max<std::size_t>(alignment, 64), 0U);
      if (!on_device) std::ranges::fill(buffer.span(), static_cast<int>(buffers.size()));
    }
  }
  const std::vector<LiveBuffer> live = area->live_buffers();
  for (std::size_t i = 1; i < live.size(); ++i) {
    EXPECT_LE(detail::address_of(live[i - 1].address) + live[i - 1].bytes,
              detail::address_of(live[i].address));
  }
  area.reset();
  for (std::size_t i = 0; i < buffers.size() && !on_device; ++i) {
    EXPECT_EQ(std::ranges::count(buffers[i].span(), i + 1), buffers[i].size());
  }
}

TEST_P(AnyArea, KeepsStatisticsAndNames) {
  const std::size_t allocations = area->statistics().allocations;
  auto first = area->allocate<double>(100, {.name = "a name that is too long for a short string"});
  const auto second = area->allocate<char>(7);
  EXPECT_EQ(area->allocate<int>(0).size(), 0U);
  EXPECT_EQ(area->statistics().bytes_in_use, 807U);
  EXPECT_EQ(std::ranges::count(area->live_buffers(), "a name that is too long for a short string",
                               &LiveBuffer::name),
            1);

  std::thread([&] { first = {}; }).join();
  const auto third = area->allocate<char>(1);
  const AreaStatistics after = area->statistics();
  EXPECT_EQ(after.buffers, 2U);
  EXPECT_EQ(after.bytes_in_use, 8U);
  EXPECT_GE(after.peak_bytes, 807U);
  EXPECT_EQ(after.allocations, allocations + 3);
  EXPECT_EQ(std::ranges::count(area->live_buffers(), "", &LiveBuffer::name), 2);
}

TEST_P(AnyArea, NamesBadInputAndStaysUsable) {
  EXPECT_ERROR(InvalidArgument, area->allocate<int>(1, {.alignment = 48}), "48", "power of two");
  EXPECT_ERROR(InvalidArgument, area->allocate<int>(SIZE_MAX), "-1 elements");
  if (!GetParam().overcommits) {
    EXPECT_ERROR(OutOfMemory, area->allocate<char>(too_much, {.name = "huge"}), "huge");
  }
  EXPECT_EQ(area->allocate<int>(5).size(), 5U);
  EXPECT_EQ(area->statistics().buffers, 0U);
}

TEST_P(AnyArea, ServesContainersWhereTheHostCanReachIt) {
  if (on_device) {
    EXPECT_ERROR(InvalidState, area->resource(), "device memory");
    return;
  }
  std::pmr::memory_resource* const resource = area->resource();
  std::pmr::vector<int> numbers(1000, 7, resource);
  EXPECT_EQ(area->live_buffers().at(0).address, numbers.data());
  if (!GetParam().overcommits) {
    EXPECT_THROW(static_cast<void>(resource->allocate(too_much)), std::bad_alloc);
  }
  int foreign = 0;
  EXPECT_ERROR(InvalidArgument, resource->deallocate(&foreign, 4), "another area");
  area.reset();
  numbers.resize(3000, 7);
  EXPECT_EQ(std::ranges::count(numbers, 7), 3000);
}

}  // namespace transom::test
