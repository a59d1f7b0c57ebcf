#include "mpi/runtime/wait.hpp"

#include "mpi/runtime/handles.hpp"

namespace transom::detail {

void complete(MPI_Request& request, const WaitPolicy& wait_policy, const char* what) noexcept {
  or_end_job(uncancellable, [&] {
    poll_until(
        wait_policy, [&] { return is_complete(request); }, what);
  });
}

}  // namespace transom::detail
