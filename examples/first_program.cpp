#include <transom/mpi.hpp>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  auto inbox = area.allocate<double>(1024);

  std::vector<double> message(1024, area.rank());
  transom::Engine dma(area);
  dma.put(inbox.on((area.rank() + 1) % area.size()), message);
  dma.fence();

  std::printf("rank %d got %g\n", area.rank(), inbox.span()[0]);
  MPI_Finalize();  // frees the windows; the objects above may outlive it
}
