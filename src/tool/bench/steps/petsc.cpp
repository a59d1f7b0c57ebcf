#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/node_memory.hpp"
#include "tool/bench/steps/mesh_problem.hpp"

#include <dlfcn.h>
#include <petscsf.h>

namespace transom::bench {
namespace {

void require_success(PetscErrorCode code) {
  if (code != 0) throw Error(detail::concat("PETSc failed with error ", static_cast<int>(code)));
}

/// PETSc is loaded by the first case that needs it, and never closed. Linking it would tie every
/// use of the command to PETSc's many libraries, some of which fail with a newer MPI.
class Petsc {
  template <class Symbol>
  Symbol* find(const char* name) const {
    void* const symbol = library_ == nullptr ? nullptr : dlsym(library_, name);
    if (symbol != nullptr) return reinterpret_cast<Symbol*>(symbol);
    const std::string why = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
    throw RouteUnavailable(
        detail::concat("cannot load PETSc on host ", detail::host_name(), ": ", why));
  }

  void* library_ = dlopen(TRANSOM_PETSC_LIBRARY, RTLD_NOW | RTLD_LOCAL);

 public:
  static const Petsc& load() {
    static const Petsc petsc;
    return petsc;
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define TRANSOM_IMPORT(name) decltype(&::name) name = find<decltype(::name)>(#name)
  TRANSOM_IMPORT(PETSC_COMM_WORLD);
  TRANSOM_IMPORT(PetscOptionsSetValue);
  TRANSOM_IMPORT(PetscInitializeNoArguments);
  TRANSOM_IMPORT(PetscFinalize);
  TRANSOM_IMPORT(PetscLayoutCreateFromSizes);
  TRANSOM_IMPORT(PetscLayoutDestroy);
  TRANSOM_IMPORT(PetscSFCreate);
  TRANSOM_IMPORT(PetscSFCreateByMatchingIndices);
  TRANSOM_IMPORT(PetscSFSetGraphLayout);
  TRANSOM_IMPORT(PetscSFSetUp);
  TRANSOM_IMPORT(PetscSFDestroy);
  TRANSOM_IMPORT(PetscSFBcastBegin);
  TRANSOM_IMPORT(PetscSFBcastEnd);
  TRANSOM_IMPORT(PetscSFReduceBegin);
  TRANSOM_IMPORT(PetscSFReduceEnd);
#undef TRANSOM_IMPORT
};

/// Only one lives at a time, so each starts and ends PETSc. It does so on this rank alone, as other
/// ranks may be sitting the case out.
class StarForest final : public MeshPlan {
 public:
  StarForest(MPI_Comm comm, const MeshProblem& problem)
      : comm_(comm),
        cells_(static_cast<PetscInt>(problem.cells)),
        owned_(problem.owned.begin(), problem.owned.end()),
        ghosts_(problem.ghosts.begin(), problem.ghosts.end()) {
    *petsc_.PETSC_COMM_WORLD = MPI_COMM_SELF;
    require_success(petsc_.PetscOptionsSetValue(nullptr, "-no_signal_handler", nullptr));
    require_success(petsc_.PetscInitializeNoArguments());
  }

  ~StarForest() override {
    static_cast<void>(petsc_.PetscSFDestroy(&forest_));
    static_cast<void>(petsc_.PetscFinalize());
  }

  void build() override {
    require_success(petsc_.PetscSFDestroy(&forest_));
    PetscLayout layout = nullptr;
    require_success(petsc_.PetscLayoutCreateFromSizes(comm_, cells_, PETSC_DETERMINE, 1, &layout));
    const auto ghosts = static_cast<PetscInt>(ghosts_.size());
    if (owned_.empty()) {
      require_success(petsc_.PetscSFCreate(comm_, &forest_));
      require_success(petsc_.PetscSFSetGraphLayout(forest_, layout, ghosts, nullptr,
                                                   PETSC_OWN_POINTER, ghosts_.data()));
    } else {
      require_success(petsc_.PetscSFCreateByMatchingIndices(layout, cells_, owned_.data(), nullptr,
                                                            0, ghosts, ghosts_.data(), nullptr, 0,
                                                            nullptr, &forest_));
    }
    require_success(petsc_.PetscSFSetUp(forest_));
    require_success(petsc_.PetscLayoutDestroy(&layout));
  }

  void start(std::span<double> field, bool in_reverse) override {
    roots_ = field.data();
    in_reverse_ = in_reverse;
    require_success(
        in_reverse ? petsc_.PetscSFReduceBegin(forest_, MPI_DOUBLE, leaves(), roots_, MPI_SUM)
                   : petsc_.PetscSFBcastBegin(forest_, MPI_DOUBLE, roots_, leaves(), MPI_REPLACE));
  }

  void finish() override {
    require_success(
        in_reverse_ ? petsc_.PetscSFReduceEnd(forest_, MPI_DOUBLE, leaves(), roots_, MPI_SUM)
                    : petsc_.PetscSFBcastEnd(forest_, MPI_DOUBLE, roots_, leaves(), MPI_REPLACE));
  }

 private:
  [[nodiscard]] double* leaves() const noexcept { return roots_ + cells_; }

  const Petsc& petsc_ = Petsc::load();
  MPI_Comm comm_;
  PetscInt cells_;
  std::vector<PetscInt> owned_;
  std::vector<PetscInt> ghosts_;
  PetscSF forest_ = nullptr;
  double* roots_ = nullptr;
  bool in_reverse_ = false;
};

}  // namespace

std::unique_ptr<MeshPlan> make_petsc_plan(MPI_Comm comm, const MeshProblem& problem) {
  if (problem.all_cells > std::size_t{std::numeric_limits<PetscInt>::max()})
    throw RouteUnavailable("this PETSc's indices are too narrow for the mesh");
  detail::all_or_none(detail::Team(comm), Petsc::load);
  return std::make_unique<StarForest>(comm, problem);
}

}  // namespace transom::bench
