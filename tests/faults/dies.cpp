// The last rank is killed while the others wait for it.

#include <transom/mpi.hpp>

#include <csignal>
#include <cstdio>
#include <vector>

int main() {
  MPI_Init(nullptr, nullptr);
  transom::WindowArea area(MPI_COMM_WORLD, {.check = true});
  std::vector<int> own(1000);
  const auto exposed = area.expose(own);
  const auto buffer = area.allocate<int>(1'000'000);
  transom::Engine dma(area);
  dma.fence();
  if (area.rank() == area.size() - 1) {
    std::fputs("dying with windows\n", stderr);
    std::raise(SIGKILL);
  }
  dma.fence();
  MPI_Finalize();
}
