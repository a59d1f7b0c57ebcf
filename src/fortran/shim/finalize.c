// MPICH 4 fails if it finalizes while a progress thread runs. The C library stops that thread in
// its own MPI_Finalize, but mpi_f08 calls PMPI_Finalize, and the module mpi may find MPICH's
// MPI_Finalize first. So these stand in front of both, and then hand over to them.
#define _GNU_SOURCE
#include "shim.h"

#ifdef MPICH_NUMVERSION
#include <dlfcn.h>

static void finalize(const char* name, MPI_Fint* error) {
  transom_prepare_finalize();
  void (*next)(MPI_Fint*) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, name);
  if (next != NULL) {
    next(error);
    return;
  }
  const int code = MPI_Finalize();
  if (error != NULL) *error = code;
}

__attribute__((weak)) void mpi_finalize_f08_(MPI_Fint* error) { finalize(__func__, error); }

__attribute__((weak)) void mpi_finalize_(MPI_Fint* error) { finalize(__func__, error); }
#endif
