#include "tool/bench/steps/mesh_problem.hpp"

namespace transom::bench {

std::string petsc_skip_reason(const MeshProblem& /*problem*/) {
  return "this command was built without PETSc";
}

std::unique_ptr<MeshPlan> make_petsc_plan(MPI_Comm /*comm*/, const MeshProblem& problem) {
  throw InvalidState(petsc_skip_reason(problem));
}

}  // namespace transom::bench
