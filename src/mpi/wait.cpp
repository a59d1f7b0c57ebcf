#include "mpi/wait.hpp"

#include "mpi/handles.hpp"

namespace transom::detail {

void complete(MPI_Request& request, const Waiter& waiter, const char* what) noexcept {
  or_end_job(uncancellable, [&] {
    poll_until(
        waiter, [&] { return is_complete(request); }, what);
  });
}

}  // namespace transom::detail
