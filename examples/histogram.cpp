// Ranks draw tasks from one counter until none is left, and add their results into one histogram.
// Rank 0 holds both, and works as the others do.
#include <transom/mpi.hpp>

#include <algorithm>
#include <array>
#include <cstdio>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  constexpr unsigned tasks = 50;
  constexpr unsigned task_size = 1000;
  std::array<unsigned, 10> last_digits{};

  const bool is_home = area.rank() == 0;
  auto next_task = area.allocate<unsigned>(is_home ? 1 : 0);
  auto histogram = area.allocate<unsigned>(is_home ? last_digits.size() : 0);

  transom::Engine dma(area);
  for (unsigned task = 0; (task = dma.fetch_add(next_task.on(0), 1)) < tasks;) {
    last_digits = {};
    for (unsigned i = task * task_size; i < (task + 1) * task_size; ++i) ++last_digits[i * 7 % 10];
    dma.accumulate(histogram.on(0), last_digits, transom::Op::sum).wait_source();
  }
  dma.fence();

  const bool right = std::ranges::all_of(
      histogram.span(), [](unsigned count) { return count == tasks * task_size / 10; });
  if (is_home) std::printf("histogram: %s\n", right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
