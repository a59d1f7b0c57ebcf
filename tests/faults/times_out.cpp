// A fence gives up on a rank that is away. Its requests may not then pass for complete.
//   times_out unanswered|half-made

#include <transom/mpi.hpp>

#include <cstdio>
#include <string_view>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  MPI_Init(&argc, &argv);
  // The checked mode issues a put at the fence, where flow control stops this one halfway.
  const bool is_half_made = argc > 1 && argv[1] == std::string_view("half-made");
  const std::size_t count = is_half_made ? 2'000'000 : 1;
  transom::WindowArea area(MPI_COMM_WORLD,
                           {.route = is_half_made ? transom::Route::message : transom::Route::rma,
                            .timeout = 2s,
                            .check = is_half_made});
  const auto buffer = area.allocate<int>(2 * count);
  transom::Engine dma(area);
  dma.fence();
  if (area.rank() != 0) std::this_thread::sleep_for(1min);

  std::this_thread::sleep_for(300ms);
  std::vector<int> values(count);
  const auto evens = buffer.on(1).step(2, 0);
  const transom::Request request = is_half_made ? dma.put(evens, values) : dma.get(values, evens);
  try {
    dma.fence();
  } catch (const transom::Timeout&) {
    try {
      request.wait();
    } catch (const transom::Timeout& error) {
      std::fprintf(stderr, "still waiting: %s\n", error.what());
    } catch (const transom::MpiError& error) {
      std::fprintf(stderr, "refused: %s\n", error.what());
    }
  }
  MPI_Finalize();
}
