#include "mpi/runtime/wait.hpp"

#include "mpi/runtime/handles.hpp"

namespace transom::detail {

void complete(MPI_Request& request, const Waiter& waiter, const char* what) noexcept {
  or_end_job(uncancellable, [&] {
    poll_until(
        waiter, [&] { return is_complete(request); }, what);
  });
}

}  // namespace transom::detail
