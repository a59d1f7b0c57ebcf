#include "mpi/runtime/handles.hpp"

#include "core/util/text.hpp"

#include <utility>

namespace transom::detail {
namespace {

void warn_if_failed(int code, const char* call) noexcept {
  if (code != MPI_SUCCESS) warn(describe_failure(code, call));
}

}  // namespace

void CommKind::free(MPI_Comm& comm) noexcept {
  const MpiCall call;
  warn_if_failed(MPI_Comm_free(&comm), "MPI_Comm_free");
}

void DatatypeKind::free(MPI_Datatype& type) noexcept {
  const MpiCall call;
  warn_if_failed(MPI_Type_free(&type), "MPI_Type_free");
}

void GroupKind::free(MPI_Group& group) noexcept {
  const MpiCall call;
  warn_if_failed(MPI_Group_free(&group), "MPI_Group_free");
}

void InfoKind::free(MPI_Info& info) noexcept {
  const MpiCall call;
  warn_if_failed(MPI_Info_free(&info), "MPI_Info_free");
}

void WinKind::free(MPI_Win& win) noexcept {
  or_end_job("a window cannot be freed by one rank alone", [&] {
    require_working_mpi();
    TRANSOM_MPI(MPI_Win_free, &win);
  });
}

void EpochKind::free(MPI_Win& win) noexcept {
  or_end_job("a window's requests cannot be completed",
             [&] { TRANSOM_MPI(MPI_Win_unlock_all, win); });
}

void require_unified_model(MPI_Win win) {
  int* model = nullptr;
  int found = 0;
  TRANSOM_MPI(MPI_Win_get_attr, win, MPI_WIN_MODEL, &model, &found);
  if (found != 0 && *model != MPI_WIN_UNIFIED) {
    throw MpiError("this MPI keeps separate copies of a window's memory (MPI_WIN_SEPARATE)");
  }
}

Info hints_for_network_atomics() {
  Info hints;
  TRANSOM_MPI(MPI_Info_create, hints.out());
  for (const auto& [key, value] : {std::pair{"accumulate_ops", "same_op_no_op"},
                                   {"acc_single_intrinsic", "true"},
                                   {"disable_shm_accumulate", "true"},
                                   {"which_accumulate_ops", "replace,sum,no_op"}}) {
    TRANSOM_MPI(MPI_Info_set, hints.get(), key, value);
  }
  return hints;
}

Epoch lock_all(MPI_Win win) {
  TRANSOM_MPI(MPI_Win_lock_all, MPI_MODE_NOCHECK, win);
  return Epoch(win);
}

}  // namespace transom::detail
