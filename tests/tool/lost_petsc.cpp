// Preloaded, this hides PETSc from rank 1, as if its node lacked the library.

#include <dlfcn.h>
#include <mpi.h>

#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* dlopen(const char* file, int mode) noexcept {
  const auto next = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  int rank = 0;
  if (file != nullptr && std::string_view(file).find("libpetsc") != std::string_view::npos)
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return next(rank == 1 ? "/absent/libpetsc.so" : file, mode);
}
