#include "random/random_area.hpp"
#include "support/world.hpp"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace transom::test {
namespace {

/// Two areas take turns, and now and then one is closed or let go of, and built anew.
class RandomPrograms : public ::testing::Test {
 protected:
  void run(std::size_t operations) {
    while (operations > 0) {
      auto& area = areas_.at(below(random_, areas_.size()));
      if (area && below(random_, 3000) == 0) {
        area->fence();
        if (below(random_, 2) == 0) area->close();
        area.reset();
      }
      if (!area) area.emplace(random_);
      if (area->step()) --operations;
    }
    for (auto& area : areas_) {
      if (area) area->fence();
    }
  }

  static std::size_t resident_kib() {
    malloc_trim(0);  // the free pages that malloc keeps come and go by megabytes
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) / 1024;
  }

 private:
  Random random_{seed()};
  std::array<std::optional<RandomArea>, 2> areas_;
};

TEST_F(RandomPrograms, DoWhatTheModelDoes) { run(number_in("TEST_OPERATIONS", 10'000)); }

// Buffers come and go, so it compares the least that was resident in each fifth of the time.
TEST_F(RandomPrograms, DISABLED_SoakInFlatMemory) {
  using Clock = std::chrono::steady_clock;
  const std::chrono::seconds length(number_in("TEST_SECONDS", 600));
  std::array<std::size_t, 5> least{};
  std::size_t operations = 0;
  for (std::size_t& kib : least) {
    const auto end = Clock::now() + length / least.size();
    for (kib = SIZE_MAX; sum_over_ranks(Clock::now() < end ? 1 : 0) != 0; operations += 2000) {
      run(2000);
      kib = std::min(kib, resident_kib());
    }
    std::printf("%zu KiB resident in process %d after %zu operations\n", kib, getpid(), operations);
  }
  EXPECT_LE(least.back(), least[1] + 1024);
}

}  // namespace
}  // namespace transom::test
