#include "mpi/transport/batch/am_transport.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"

namespace transom::detail {

AmTransport::Started AmTransport::send_signalled(int rank, const SignalledPut& put,
                                                 const std::shared_ptr<RemoteErrorSlot>& sender) {
  Batch batch = new_batch(put.put.bytes);
  batch.sender = sender;
  batch.has_signal = true;
  put.write(batch.message.extend(put.size()));
  const std::uint64_t id = batch.id;
  return {id, send(rank, std::move(batch), false)};
}

void AmTransport::await(Stage stage, int rank, std::uint64_t batch_id) {
  await_target(rank, [&] { return has_reached(stage, rank, batch_id); });
}

void AmTransport::await_room(int rank) {
  Congestion found = Congestion::none;
  await_target(rank, [&] {
    const std::scoped_lock lock(mutex_);
    retire_complete(rank);
    found = congestion(rank);
    return found != Congestion::one_rank;
  });
  if (found == Congestion::all_ranks) complete_all();
}

void AmTransport::complete_all() {
  std::unique_lock lock(mutex_);
  const BatchesByRank newest = request_acks();
  lock.unlock();
  for (const auto& [rank, batch_id] : newest) await(Stage::complete, rank, batch_id);
}

std::string AmTransport::describe_backlog(int rank) {
  const char* const calls = progress_hook::is_available() ? "MPI's or Transom's" : "Transom's";
  const std::scoped_lock lock(mutex_);
  return concat("rank ", rank, " to serve its requests. It has yet to answer ",
                count_unfinished(rank), " of their batches. A rank serves only in a call of ",
                calls, ", or by the progress thread");
}

}  // namespace transom::detail
