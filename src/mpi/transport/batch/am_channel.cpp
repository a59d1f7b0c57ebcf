#include "mpi/transport/batch/am_channel.hpp"

namespace transom::detail {
namespace {

constexpr const char* completing = "completing a request off the shared route";

}  // namespace

std::uint64_t AmChannel::update(const RemoteBuffer& remote, std::uintptr_t element,
                                const AtomicOp& how) {
  // The batch owns the result, as the reply may come after an error has ended this call.
  struct Result : BufferBase {
    std::uint64_t held = 0;
  };
  const auto result = std::make_shared<Result>();
  Batch& batch = batch_to(remote, "an atomic off the shared route");
  batch.local_buffers.add(result.get());
  batch.update(remote_window(remote), element, how, result->held);
  flush(remote.rank);
  return result->held;
}

void AmChannel::notify(const RemoteBuffer& remote, std::uintptr_t counter) {
  batch_to(remote, "a signal off the shared route").signal(remote_window(remote), counter);
  dispatch(remote.rank, *take_batch(remote.rank));
}

SequenceNumber AmChannel::put_small_and_notify(const RemoteBuffer& remote, std::uintptr_t address,
                                               std::span<const std::byte> data,
                                               const RemoteBuffer& signal, std::uintptr_t counter) {
  if (open_batch(remote.rank) != nullptr) [[unlikely]] {
    return Channel::put_small_and_notify(remote, address, data, signal, counter);
  }
  const auto [id, has_room] = am_.send_signalled(
      remote.rank, signalled_put(remote, address, data, signal, counter), error_);
  last_sent_.find_or_add(remote.rank) = id;
  if (!has_room) am_.await_room(remote.rank);
  return make_sequence(id, false);
}

bool AmChannel::test(int rank, SequenceNumber sequence) {
  if (!start(rank, sequence, true)) return true;
  team_.progress();
  return am_.has_reached(Stage::complete, rank, batch_of(sequence));
}

void AmChannel::wait(int rank, SequenceNumber sequence) {
  if (!start(rank, sequence, true)) return;
  am_.await(Stage::complete, rank, batch_of(sequence));
  if (*last_sent_.find(rank) == batch_of(sequence)) last_sent_.erase(rank);
}

void AmChannel::wait_source(int rank, SequenceNumber sequence) {
  if (needs_local_side(sequence) && start(rank, sequence, false)) {
    am_.await(Stage::local_side_free, rank, batch_of(sequence));
  }
}

void AmChannel::flush(int rank) {
  if (open_batch(rank) == nullptr && last_sent_.find(rank) == nullptr) return;
  team_.require_mpi(completing);
  if (auto batch = take_batch(rank)) send(rank, std::move(*batch), true);
  complete_sent(rank);
}

void AmChannel::flush() {
  begin_fence();
  complete_all_sent();
}

void AmChannel::begin_fence() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  take_all([this](int rank, Batch&& batch) { send(rank, std::move(batch), true); });
}

void AmChannel::retire() {
  submit_pending();
  complete_sent_locally();
}

void AmChannel::end_in_place(const RoutedTransfer& transfer) {
  const int rank = transfer.remote.rank;
  if (!transfer.signal_follows) dispatch(rank, *take_batch(rank));
}

/// Sends a request's batch if that is still open. Returns false if it is known to be complete.
bool AmChannel::start(int rank, SequenceNumber sequence, bool wants_ack) {
  const Batch* const open = open_batch(rank);
  const bool is_open = open != nullptr && open->id == batch_of(sequence);
  if (!is_open && last_sent_.find(rank) == nullptr) return false;
  team_.require_mpi(completing);
  if (is_open) send(rank, *take_batch(rank), wants_ack);
  return true;
}

}  // namespace transom::detail
