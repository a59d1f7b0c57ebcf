#include "tool/bench/steps/mesh_problem.hpp"

namespace transom::bench {

std::unique_ptr<MeshPlan> make_petsc_plan(MPI_Comm /*comm*/, const MeshProblem& /*problem*/) {
  throw RouteUnavailable("this command was built without PETSc");
}

}  // namespace transom::bench
