#include "support/spy.hpp"

/// Whatever the MPI is, it knows the simulator's memory only through the spy.
extern "C" int MPIX_Query_cuda_support() {
  return transom::test::spy::CudaAwareness::is_on() ? 1 : 0;
}
