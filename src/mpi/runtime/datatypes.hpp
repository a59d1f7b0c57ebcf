/// \file
/// The library's layouts and operations in MPI's terms.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/runtime/handles.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <mpi.h>

namespace transom::detail {

[[nodiscard]] MPI_Datatype mpi_type(DataType type) noexcept;
[[nodiscard]] MPI_Op mpi_op(Op op) noexcept;

/// Whether MPI_MIN and MPI_MAX are right for unsigned integers. MPICH 4.0 treats those as signed.
[[nodiscard]] bool mpi_compares_unsigned();

/// One side of a plan of less than 2 GiB, as a count and a datatype at the side's origin.
class MpiLayout {
 public:
  MpiLayout(const CopyPlan& plan, Side side, MPI_Datatype unit, std::size_t unit_size);

  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] MPI_Datatype type() const noexcept { return derived_ ? derived_.get() : unit_; }

 private:
  MPI_Datatype unit_;
  Datatype derived_;
  int count_;
};

}  // namespace transom::detail
