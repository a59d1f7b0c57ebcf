#include <transom/transom.h>

#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  const size_t count = 1024;
  transom_area* area;
  transom_buffer* inbox;
  transom_engine* dma;
  transom_or_abort(transom_area_create(MPI_COMM_WORLD, NULL, &area));
  transom_or_abort(transom_allocate(area, TRANSOM_DOUBLE, 1, &count, NULL, &inbox));
  transom_or_abort(transom_engine_create(area, &dma));

  double message[1024];
  for (size_t i = 0; i < count; ++i) message[i] = rank;
  transom_or_abort(transom_put_flat(dma, inbox, (rank + 1) % size, 0, message, count, NULL, NULL));
  transom_or_abort(transom_fence(dma));

  void* data;
  transom_or_abort(transom_buffer_data(inbox, &data));
  const double got = ((const double*)data)[count - 1];
  printf("rank %d got %g\n", rank, got);

  transom_engine_destroy(dma);
  transom_buffer_destroy(inbox);
  transom_area_destroy(area);
  MPI_Finalize();
  return got == (rank + size - 1) % size ? 0 : 1;
}
