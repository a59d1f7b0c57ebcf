#include "mpi/runtime/datatypes.hpp"

#include <vector>

namespace transom::detail {

MPI_Datatype mpi_type(DataType type) noexcept {
  switch (type) {
    case DataType::int32: return MPI_INT32_T;
    case DataType::uint32: return MPI_UINT32_T;
    case DataType::int64: return MPI_INT64_T;
    case DataType::uint64: return MPI_UINT64_T;
    case DataType::float32: return MPI_FLOAT;
    case DataType::float64: return MPI_DOUBLE;
    case DataType::opaque: break;
  }
  return MPI_DATATYPE_NULL;
}

MPI_Op mpi_op(Op op) noexcept {
  switch (op) {
    case Op::sum: return MPI_SUM;
    case Op::min: return MPI_MIN;
    case Op::max: return MPI_MAX;
    case Op::bit_and: return MPI_BAND;
    case Op::bit_or: return MPI_BOR;
    case Op::bit_xor: return MPI_BXOR;
  }
  return MPI_OP_NULL;
}

bool mpi_compares_unsigned() {
  const auto finds_larger = [](auto top, MPI_Datatype type) {
    decltype(top) larger = 1;
    TRANSOM_MPI(MPI_Reduce_local, &top, &larger, 1, type, MPI_MAX);
    return larger == top;
  };
  static const bool compares_unsigned =
      finds_larger(UINT32_MAX, MPI_UINT32_T) && finds_larger(UINT64_MAX, MPI_UINT64_T);
  return compares_unsigned;
}

MpiLayout::MpiLayout(const CopyPlan& plan, Side side, MPI_Datatype unit, std::size_t unit_size)
    : unit_(unit), count_(static_cast<int>(plan.bytes() / unit_size)) {
  if (plan.start(side).indices) {
    std::vector<MPI_Aint> displacements;
    for_each_run(plan, [&](std::uintptr_t to, std::uintptr_t from) {
      const std::uintptr_t address = side == destination ? to : from;
      displacements.push_back(static_cast<MPI_Aint>(address - plan.start(side).origin));
    });
    TRANSOM_MPI(MPI_Type_create_hindexed_block, static_cast<int>(displacements.size()),
                static_cast<int>(plan.run() / unit_size), displacements.data(), unit,
                derived_.out());
    TRANSOM_MPI(MPI_Type_commit, derived_.out());
    count_ = 1;
    return;
  }
  if (plan.is_packed(side)) return;
  count_ = static_cast<int>(plan.run() / unit_size);
  for (std::size_t i = plan.axes().size(); i-- > 0; count_ = 1) {
    const CopyPlan::Axis& axis = plan.axes()[i];
    Datatype outer;
    TRANSOM_MPI(MPI_Type_create_hvector, static_cast<int>(axis.extent), count_,
                axis.step[side].bytes, type(), outer.out());
    derived_ = std::move(outer);
  }
  TRANSOM_MPI(MPI_Type_commit, derived_.out());
}

}  // namespace transom::detail
