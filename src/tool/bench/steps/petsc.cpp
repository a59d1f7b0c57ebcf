#include "core/util/text.hpp"
#include "tool/bench/steps/mesh_problem.hpp"

#include <petscsf.h>

namespace transom::bench {
namespace {

void require_success(PetscErrorCode code) {
  if (code != 0) throw Error(detail::concat("PETSc failed with error ", static_cast<int>(code)));
}

/// Only one lives at a time, so each starts and ends PETSc. It does so on this rank alone, as other
/// ranks may be sitting the case out.
class StarForest final : public MeshPlan {
 public:
  StarForest(MPI_Comm comm, const MeshProblem& problem)
      : comm_(comm),
        cells_(static_cast<PetscInt>(problem.cells)),
        owned_(problem.owned.begin(), problem.owned.end()),
        ghosts_(problem.ghosts.begin(), problem.ghosts.end()) {
    PETSC_COMM_WORLD = MPI_COMM_SELF;
    require_success(PetscOptionsSetValue(nullptr, "-no_signal_handler", nullptr));
    require_success(PetscInitializeNoArguments());
  }

  ~StarForest() override {
    static_cast<void>(PetscSFDestroy(&forest_));
    static_cast<void>(PetscFinalize());
  }

  void build() override {
    require_success(PetscSFDestroy(&forest_));
    PetscLayout layout = nullptr;
    require_success(PetscLayoutCreateFromSizes(comm_, cells_, PETSC_DETERMINE, 1, &layout));
    const auto ghosts = static_cast<PetscInt>(ghosts_.size());
    if (owned_.empty()) {
      require_success(PetscSFCreate(comm_, &forest_));
      require_success(PetscSFSetGraphLayout(forest_, layout, ghosts, nullptr, PETSC_OWN_POINTER,
                                            ghosts_.data()));
    } else {
      require_success(PetscSFCreateByMatchingIndices(layout, cells_, owned_.data(), nullptr, 0,
                                                     ghosts, ghosts_.data(), nullptr, 0, nullptr,
                                                     &forest_));
    }
    require_success(PetscSFSetUp(forest_));
    require_success(PetscLayoutDestroy(&layout));
  }

  void start(std::span<double> field, bool in_reverse) override {
    roots_ = field.data();
    in_reverse_ = in_reverse;
    require_success(in_reverse
                        ? PetscSFReduceBegin(forest_, MPI_DOUBLE, leaves(), roots_, MPI_SUM)
                        : PetscSFBcastBegin(forest_, MPI_DOUBLE, roots_, leaves(), MPI_REPLACE));
  }

  void finish() override {
    require_success(in_reverse_
                        ? PetscSFReduceEnd(forest_, MPI_DOUBLE, leaves(), roots_, MPI_SUM)
                        : PetscSFBcastEnd(forest_, MPI_DOUBLE, roots_, leaves(), MPI_REPLACE));
  }

 private:
  [[nodiscard]] double* leaves() const noexcept { return roots_ + cells_; }

  MPI_Comm comm_;
  PetscInt cells_;
  std::vector<PetscInt> owned_;
  std::vector<PetscInt> ghosts_;
  PetscSF forest_ = nullptr;
  double* roots_ = nullptr;
  bool in_reverse_ = false;
};

}  // namespace

std::string petsc_skip_reason(const MeshProblem& problem) {
  const bool fits = problem.all_cells <= std::size_t{std::numeric_limits<PetscInt>::max()};
  return fits ? "" : "this PETSc's indices are too narrow for the mesh";
}

std::unique_ptr<MeshPlan> make_petsc_plan(MPI_Comm comm, const MeshProblem& problem) {
  return std::make_unique<StarForest>(comm, problem);
}

}  // namespace transom::bench
