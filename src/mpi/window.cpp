#include "mpi/window.hpp"

#include "core/text.hpp"

#include <transom/error.hpp>

namespace transom::detail {
namespace {

/// Buffers are read and written in place while MPI accesses them, which only one model allows.
void require_unified_model(MPI_Win win) {
  int* model = nullptr;
  int found = 0;
  TRANSOM_MPI(MPI_Win_get_attr, win, MPI_WIN_MODEL, &model, &found);
  if (found != 0 && *model != MPI_WIN_UNIFIED) {
    throw MpiError("this MPI keeps separate copies of a window's memory (MPI_WIN_SEPARATE)");
  }
}

}  // namespace

Window::Window(const Team& team, const SegmentSize& size) : segment_(team, size) {
  if (team.spans_nodes()) {
    team.together([&] { permit_.emplace(); });
    across_nodes_ = make_window(team, team.comm(), "MPI_Win_create", [&](MPI_Win* win) {
      return MPI_Win_create(segment_.own().data(), static_cast<MPI_Aint>(segment_.own().size()), 1,
                            MPI_INFO_NULL, team.comm(), win);
    });
  }
  team.together([&] {
    if (across_nodes_) require_unified_model(across_nodes_.get());
    epoch_ = lock_all(across_nodes_ ? across_nodes_.get() : segment_.window());
  });
}

}  // namespace transom::detail
