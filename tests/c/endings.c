// A C program that holds every kind of handle when MPI ends.
//   endings before|after|never [thread [unbound]]
// The words say when it destroys them, that a progress thread runs, and who stops that.
#include <transom/transom.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

enum { kinds = 9 };

typedef struct Handles {
  transom_area* area;
  transom_buffer* buffer;
  transom_buffer* of_heap;
  transom_signal* signal;
  transom_array* array;
  transom_engine* engine;
  transom_mailbox* mailbox;
  transom_halo* halo;
  transom_redistribution* plan;
} Handles;

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "FAILED: %s (%s)\n", what, transom_error_message());
  abort();
}

static Handles create(int rank, int size, int has_thread) {
  const transom_area_options options = {.heap_bytes = 4096,
                                        .progress_thread = has_thread ? TRANSOM_ON : TRANSOM_OFF};
  const transom_grid grid = {.dimensions = 1, .ranks = {size}, .interior = {2}, .width = {1}};
  const transom_box box = {{(size_t)rank}, {1}};
  const size_t count = 4;
  Handles it;
  transom_or_abort(transom_area_create(MPI_COMM_WORLD, &options, &it.area));
  transom_or_abort(transom_allocate(it.area, TRANSOM_INT32, 1, &count, NULL, &it.buffer));
  transom_or_abort(transom_heap_allocate(it.area, TRANSOM_INT32, 1, NULL, NULL, &it.of_heap));
  transom_or_abort(transom_signals_create(it.area, 1, &it.signal));
  transom_or_abort(transom_array_create(it.area, TRANSOM_INT32, 1, &count, NULL, &it.array));
  transom_or_abort(transom_engine_create(it.area, &it.engine));
  transom_or_abort(transom_mailbox_create(it.engine, TRANSOM_INT32, &it.mailbox));
  transom_or_abort(transom_halo_create(it.engine, &grid, 1, NULL, &it.halo));
  transom_or_abort(transom_redistribution_create(it.engine, 1, &box, &box, &it.plan));
  return it;
}

// Each rank has an order of its own, and rank 0 begins with the area.
static void destroy(Handles it, int rank) {
  for (int i = 0; i < kinds; ++i) {
    switch ((5 * rank + (rank % 2 == 0 ? i : kinds - i)) % kinds) {
      case 0: transom_area_destroy(it.area); break;
      case 1: transom_buffer_destroy(it.buffer); break;
      case 2: transom_buffer_destroy(it.of_heap); break;
      case 3: transom_signal_destroy(it.signal); break;
      case 4: transom_array_destroy(it.array); break;
      case 5: transom_engine_destroy(it.engine); break;
      case 6: transom_mailbox_destroy(it.mailbox); break;
      case 7: transom_halo_destroy(it.halo); break;
      default: transom_redistribution_destroy(it.plan);
    }
  }
}

int main(int argc, char** argv) {
  const int has_thread = argc > 2;
  transom_area* none = NULL;
  CHECK(transom_area_create(MPI_COMM_WORLD, NULL, &none) == TRANSOM_ERROR_INVALID_STATE);
  CHECK(transom_area_create_fortran(0, NULL, &none) == TRANSOM_ERROR_INVALID_STATE);
  transom_prepare_finalize();
  const Handles nulls = {0};
  destroy(nulls, 0);

  int level, rank, size;
  MPI_Init_thread(NULL, NULL, has_thread ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const MPI_Fint world = MPI_Comm_c2f(MPI_COMM_WORLD);
  Handles it = create(rank, size, has_thread);

  // The other handles keep the area alive, and MPI_Finalize completes the put.
  if (rank == 1) transom_area_destroy(it.area), it.area = NULL;
  transom_view to;
  void* data;
  transom_or_abort(transom_buffer_data(it.buffer, &data));
  transom_or_abort(transom_buffer_on(it.buffer, (rank + 1) % size, &to));
  transom_or_abort(transom_view_slice(&to, 0, 0, 1, 1));
  transom_or_abort(transom_put_value(it.engine, &to, &size, it.signal, NULL));
  transom_or_abort(transom_mailbox_push(it.mailbox, 0, &rank, 1));
  if (strcmp(argv[1], "before") == 0) {
    destroy(it, rank);
    return MPI_Finalize();
  }
  if (argc > 3) {
    transom_prepare_finalize();
    PMPI_Finalize();  // as a caller does that was bound to MPI first
  } else {
    MPI_Finalize();
  }

  CHECK(*(const int*)data == size);
  CHECK(transom_put_value(it.engine, &to, &size, NULL, NULL) == TRANSOM_ERROR_INVALID_STATE);
  CHECK(transom_fence(it.engine) == TRANSOM_ERROR_INVALID_STATE);
  CHECK(transom_area_create_fortran(world, NULL, &none) == TRANSOM_ERROR_INVALID_STATE);
  if (strcmp(argv[1], "after") == 0) destroy(it, rank);
  return 0;
}
