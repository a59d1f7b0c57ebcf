/// \file
/// Each test here is a small program for three ranks, and runs twice: with its fault, and as its
/// corrected twin.
#pragma once

#include "support/world.hpp"

#include <mutex>
#include <sstream>

namespace transom::test {

class Program : public WithArea, public ::testing::WithParamInterface<bool> {
 protected:
  Program() { ::testing::internal::CaptureStderr(); }

  /// Has one rank take a step, while the others only serve. That orders nothing.
  template <class Step>
  void on(int actor, Step step) {
    if (rank == actor) attempt(step);
    MPI_Request all_here = MPI_REQUEST_NULL;
    PMPI_Ibarrier(MPI_COMM_WORLD, &all_here);
    dma.wait(all_here);
  }

  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const CheckError& error) {
      const std::scoped_lock lock(mutex_);
      reports_.append(error.what()).append("\n");
    }
  }

  void fence() {
    attempt([&] { engine.fence(); });
  }

  /// Ends the program. Some rank must have reported its fault with all of `parts`; and none may
  /// have said anything of the twin.
  void expect_report(std::initializer_list<std::string_view> parts) {
    const std::string said = end();
    const bool has_all =
        std::ranges::all_of(parts, [&](auto part) { return said.find(part) != std::string::npos; });
    if (faulty) {
      EXPECT_GT(sum_over_ranks(has_all ? 1 : 0), 0) << said;
    } else {
      EXPECT_EQ(said, "");
    }
  }

  /// The same for a fault that shows as a wrong value, as it might on a network.
  void expect_wrong_value(bool is_wrong) {
    on(0, [] {});  // all have looked
    EXPECT_EQ(end(), "");
    EXPECT_EQ(sum_over_ranks(is_wrong ? 1 : 0) != 0, faulty);
  }

  [[nodiscard]] View<int> cells(int owner, std::size_t first = 0, std::size_t count = 4) const {
    return table.on(owner).slice(first, count);
  }

  static WindowArea& checked_area() {
    static WindowArea shared(MPI_COMM_WORLD,
                             {.progress_thread = false, .heap_bytes = 4096, .check = true});
    return shared;
  }

  const bool faulty = GetParam();
  WindowArea& checked = checked_area();
  SharedBuffer<int> table = checked.allocate<int>(64, {.name = "table"});
  Signal arrived = checked.signal();
  std::vector<int> ones = std::vector(4, 1);
  std::vector<int> got = std::vector(4, 7);
  Engine engine{checked};
  Engine other{checked};

 private:
  std::string end() {
    attempt([&] { other.flush(); });
    fence();
    std::istringstream printed(::testing::internal::GetCapturedStderr());
    for (std::string line; std::getline(printed, line);) {
      if (line.starts_with("transom:")) reports_.append(line).append("\n");
    }
    return reports_;
  }

  std::mutex mutex_;
  std::string reports_;
};

}  // namespace transom::test
