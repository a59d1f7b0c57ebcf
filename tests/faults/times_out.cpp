// A fence on the rma route gives up with a get half made. Nothing may then pass for complete.

#include <transom/mpi.hpp>

#include <cstdio>
#include <thread>

int main() {
  using namespace std::chrono_literals;
  MPI_Init(nullptr, nullptr);
  transom::WindowArea area(MPI_COMM_WORLD, {.route = transom::Route::rma, .timeout = 2s});
  const auto buffer = area.allocate<int>(1);
  transom::Engine dma(area);
  dma.fence();
  if (area.rank() != 0) std::this_thread::sleep_for(1min);

  std::this_thread::sleep_for(300ms);
  int value = 0;
  const transom::Request get = dma.get(transom::view(&value, 1), buffer.on(1));
  try {
    dma.fence();
  } catch (const transom::Timeout&) {
    try {
      get.wait();
    } catch (const transom::MpiError& error) {
      std::fprintf(stderr, "refused: %s\n", error.what());
    }
  }
  MPI_Finalize();
}
