#include "mpi/runtime/node_memory.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <transom/mpi.hpp>

#include <algorithm>
#include <fstream>

namespace transom::bench {
namespace {

constexpr std::size_t buffer_bytes = 4096;

/// Where allocation is slow, as between nodes, a loop stops early after this time.
constexpr Seconds time_limit{3};

std::ptrdiff_t resident_bytes() {
  std::ptrdiff_t total_pages = 0;
  std::ptrdiff_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::ptrdiff_t>(detail::page_size());
}

/// Collective. Calls `step` up to `count` times, and returns the number of calls.
template <class Step>
std::size_t repeat(MPI_Comm comm, std::size_t count, Step step) {
  std::size_t done = 0;
  double spent = 0;
  while (done < count && spent < time_limit.count()) {
    const std::size_t batch = std::min({count - done, done + 100, std::size_t{100'000}});
    spent += timed(batch, step).count();
    MPI_Bcast(&spent, 1, MPI_DOUBLE, 0, comm);
    done += batch;
  }
  return done;
}

}  // namespace

Footprint measure_footprint(MPI_Comm comm) {
  Footprint found;
  try {
    WindowArea area(comm, {.progress_thread = false});
    found.idle_bytes = area.statistics().bytes_reserved;

    const auto allocate_and_free = [&] { static_cast<void>(area.allocate<char>(buffer_bytes)); };
    repeat(comm, 1000, allocate_and_free);
    const std::ptrdiff_t before = resident_bytes();
    found.rounds = repeat(comm, 1'000'000, allocate_and_free);
    found.resident_growth = resident_bytes() - before;

    std::vector<SharedBuffer<char>> live;
    found.live_buffers =
        repeat(comm, 20'000, [&] { live.push_back(area.allocate<char>(buffer_bytes)); });
    found.windows = area.statistics().windows;
    area.close();
  } catch (const OutOfMemory& error) {
    found.skipped = error.what();
  }
  return found;
}

}  // namespace transom::bench
