// Preloaded, this makes an MPI whose puts lose their last byte, or with TEST_HANG never return.
// With TEST_DEAF it cannot make a communicator, as if the hosts could not reach each other.
// With TEST_WRONG its puts are right, and the atomics that it lists are wrong: "bit_xor:uint64" is
// an accumulate that does nothing, "fetch_add:int32" and "compare_exchange:int32" return a wrong
// value, and "add:int32" and "swap:int32" are those calls returning the right one but storing none.
// With TEST_FROM, only accumulates of at least that many elements are wrong.

#include "support/environment.hpp"

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

namespace {

bool is_wrong(const std::string& operation, MPI_Datatype type) {
  static const std::map<MPI_Datatype, std::string> types{
      {MPI_INT32_T, "int32"},   {MPI_UINT32_T, "uint32"}, {MPI_INT64_T, "int64"},
      {MPI_UINT64_T, "uint64"}, {MPI_FLOAT, "float"},     {MPI_DOUBLE, "double"}};
  const char* const list = std::getenv("TEST_WRONG");  // NOLINT(concurrency-mt-unsafe)
  return list != nullptr && types.contains(type) &&
         (',' + std::string(list) + ',').find(',' + operation + ':' + types.at(type) + ',') !=
             std::string::npos;
}

void spoil(void* fetched, int rank, MPI_Win win) {
  PMPI_Win_flush(rank, win);
  *static_cast<unsigned char*>(fetched) ^= 1U;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Put(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at,
                       int far_count, MPI_Datatype far_type, MPI_Win win) {
  while (transom::test::is_set("TEST_HANG")) pause();
  const int lost = far_type == type && !transom::test::is_set("TEST_WRONG") ? 1 : 0;
  return PMPI_Put(data, count - lost, type, rank, at, far_count - lost, far_type, win);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  while (transom::test::is_set("TEST_DEAF")) pause();
  return PMPI_Comm_dup(comm, copy);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Accumulate(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at,
                              int far_count, MPI_Datatype far_type, MPI_Op op, MPI_Win win) {
  static const std::map<MPI_Op, std::string> ops{{MPI_SUM, "sum"},    {MPI_MIN, "min"},
                                                 {MPI_MAX, "max"},    {MPI_BAND, "bit_and"},
                                                 {MPI_BOR, "bit_or"}, {MPI_BXOR, "bit_xor"}};
  if (ops.contains(op) && is_wrong(ops.at(op), type) &&
      static_cast<unsigned long>(count) >= transom::test::number_in("TEST_FROM", 0)) {
    return MPI_SUCCESS;
  }
  return PMPI_Accumulate(data, count, type, rank, at, far_count, far_type, op, win);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Fetch_and_op(const void* operand, void* held, MPI_Datatype type, int rank,
                                MPI_Aint at, MPI_Op op, MPI_Win win) {
  const int code =
      PMPI_Fetch_and_op(operand, held, type, rank, at, is_wrong("add", type) ? MPI_NO_OP : op, win);
  if (is_wrong("fetch_add", type)) spoil(held, rank, win);
  return code;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Compare_and_swap(const void* desired, const void* expected, void* held,
                                    MPI_Datatype type, int rank, MPI_Aint at, MPI_Win win) {
  const int code = PMPI_Compare_and_swap(is_wrong("swap", type) ? expected : desired, expected,
                                         held, type, rank, at, win);
  if (is_wrong("compare_exchange", type)) spoil(held, rank, win);
  return code;
}
