// Transposes a square matrix whose rows are spread over the ranks. Each block goes straight into
// its place, turned on the way: no packing, and no datatypes.
#include <transom/mpi.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const std::size_t rows = 100;  // on each rank
  const std::size_t n = rows * static_cast<std::size_t>(area.size());
  const std::size_t first_row = rows * static_cast<std::size_t>(area.rank());

  std::vector<std::size_t> matrix(rows * n);  // element (i, j) holds i * n + j
  std::iota(matrix.begin(), matrix.end(), first_row * n);
  auto result = area.allocate<std::size_t>(rows * n);

  transom::Engine dma(area);
  for (int peer = 0; peer < area.size(); ++peer) {
    const std::size_t column = rows * static_cast<std::size_t>(peer);
    dma.put(result.on(peer).shape(rows, n).box({0, first_row}, {rows, rows}),
            transom::view(matrix).shape(rows, n).box({0, column}, {rows, rows}).transpose());
  }
  dma.fence();

  bool right = true;
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < n; ++j) {
      right = right && result.span()[i * n + j] == j * n + first_row + i;
    }
  }
  std::printf("transpose on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
