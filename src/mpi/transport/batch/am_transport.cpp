#include "mpi/transport/batch/am_transport.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"

namespace transom::detail {

void AmTransport::await(Stage stage, int rank, std::uint64_t batch_id) {
  await_target(rank, [&] { return has_reached(stage, rank, batch_id); });
}

void AmTransport::await_room(int rank) {
  Congestion found = Congestion::none;
  await_target(rank, [&] { return (found = congestion(rank)) != Congestion::one_rank; });
  if (found == Congestion::all_ranks) complete_all();
}

void AmTransport::complete_all() {
  for (const auto& [rank, batch_id] : request_acks()) await(Stage::complete, rank, batch_id);
}

std::string AmTransport::describe_backlog(int rank) {
  return concat("rank ", rank, " to serve its requests, of which it has yet to answer ",
                count_unfinished(rank), " batches. A rank serves only in a call of ",
                progress_hook::is_available() ? "MPI's or Transom's" : "Transom's",
                ", or by the progress thread");
}

}  // namespace transom::detail
