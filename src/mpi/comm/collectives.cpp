#include "mpi/comm/collectives.hpp"

#include "mpi/comm/messages.hpp"
#include "mpi/comm/packed_error.hpp"
#include "mpi/comm/reductions.hpp"

namespace transom::detail {

void allreduce(const Team& team, MPI_Comm comm, std::span<std::uint64_t> words, MPI_Op op) {
  // MPICH 4.0 compares unsigned numbers wrongly, so those go as signed ones in the same order.
  const bool compares = op == MPI_MAX || op == MPI_MIN;
  const std::uint64_t bias = compares ? std::uint64_t{1} << 63U : 0;
  for (std::uint64_t& word : words) word ^= bias;
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Iallreduce, MPI_IN_PLACE, words.data(), static_cast<int>(words.size()),
                compares ? MPI_INT64_T : MPI_UINT64_T, op, comm, request);
  });
  for (std::uint64_t& word : words) word ^= bias;
}

void propagate_error(const Team& team, const std::exception_ptr& failure) {
  const MinMax failing =
      allreduce_max(team, failure ? MinMax(static_cast<std::uint64_t>(team.rank())) : MinMax());
  if (failing.empty()) return;
  const auto root = static_cast<int>(failing.least());
  broadcast(team, root == team.rank() ? PackedError(failure) : PackedError(), root).raise(root);
}

/// This uses messages, as MPI would match another collective with the unfinished one.
bool has_any_failed(const Team& team, MPI_Comm comm, int code, const char* call) noexcept {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  const auto give_up_if_due = [&] {
    if (code == MPI_SUCCESS || std::chrono::steady_clock::now() < deadline) return;
    end_job("the other ranks stay inside a call that has failed here",
            describe_failure(code, call));
  };
  return or_end_job(uncancellable, [&] {
    int own = 0;
    int count = 0;
    TRANSOM_MPI(MPI_Comm_rank, comm, &own);
    TRANSOM_MPI(MPI_Comm_size, comm, &count);
    int failed = code != MPI_SUCCESS ? 1 : 0;
    for (int stride = 1; stride < count; stride *= 2) {
      int received = 0;
      RequestSet both;
      both.receive(std::as_writable_bytes(std::span(&received, 1)),
                   {comm, (own + count - stride) % count, outcome_tag});
      both.send(std::as_bytes(std::span(&failed, 1)), {comm, (own + stride) % count, outcome_tag});
      poll_until(
          team.wait_policy(), [&] { return both.are_complete(); },
          "the other ranks to make a window", give_up_if_due);
      failed |= received;
    }
    return failed != 0;
  });
}

}  // namespace transom::detail
