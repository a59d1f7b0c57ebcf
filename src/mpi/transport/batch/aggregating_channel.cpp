#include "mpi/transport/batch/aggregating_channel.hpp"

#include "mpi/runtime/threads.hpp"
#include "mpi/transport/channel_registry.hpp"

#include <algorithm>
#include <thread>

namespace transom::detail {
namespace {

/// With more than this in all its open batches, a channel sends them.
constexpr std::size_t most_staged = 4 * mib;

/// What an open batch costs before it holds anything.
constexpr std::size_t batch_weight = 512;

/// The limit for a thread that may not send. A batch has to fit one message.
constexpr std::size_t largest_held_batch = 1024 * mib;

/// A strided piece fits a fragment, so that its target can unpack it while the next one travels.
constexpr std::size_t largest_strided_piece = quirks::eager_bytes - kib;

}  // namespace

/// Room is made before a request and not after, so that a signal can join the last one.
Batch& AggregatingChannel::batch_with_room(const RemoteBuffer& remote) {
  close_cursor();
  if (weight_ >= most_staged) submit_pending();
  Batch& batch = open_batch_to(remote);
  if (batch.weight() < limits_.full_batch) return batch;
  if (!team_.may_enter_mpi() && batch.weight() < largest_held_batch) return batch;
  team_.require_mpi("putting more than 1 GiB to one rank between fences");
  dispatch(remote.rank, *take_batch(remote.rank));
  return open_batch_to(remote);
}

SequenceNumber AggregatingChannel::submit(const RoutedTransfer& transfer) {
  const bool is_get = transfer.mode.kind == TransferKind::get;
  if (is_get) team_.require_mpi("a get off the shared route");
  if (goes_in_place(transfer)) {
    const SequenceNumber sequence = in_place(transfer, is_get ? destination : source);
    if (transfer.mode.is_source_transient) wait_source(transfer.remote.rank, sequence);
    return sequence;
  }
  if (is_get) borrow(transfer.plan.bounds(destination));
  return make_sequence(stage(transfer), is_get);
}

bool AggregatingChannel::goes_in_place(const RoutedTransfer& transfer) const {
  const CopyPlan& plan = transfer.plan;
  const bool is_lone =
      transfer.signal_follows && plan.axes().empty() && open_batch(transfer.remote.rank) == nullptr;
  return plan.run() >= (is_lone ? limits_.long_signalled_run : limits_.long_run) &&
         transfer.mode.operation.is_replace() && team_.may_enter_mpi();
}

SequenceNumber AggregatingChannel::put_small(const RemoteBuffer& remote, std::uintptr_t address,
                                             std::span<const std::byte> data) {
  Batch& batch = batch_with_room(remote);
  const std::size_t before = batch.message.size();
  batch.put(remote_window(remote), address, data);
  weight_ += batch.message.size() - before;
  const SequenceNumber sequence = make_sequence(batch.id, false);
  if (const auto room = batch.room_to_scatter();
      !room.empty() && remote.base == 0 && has_process_barrier()) {
    cursor_.rank = remote.rank;
    cursor_.bytes = data.size();
    cursor_.next = room.data();
    cursor_.end = room.data() + room.size();
    cursor_.last_end = address + data.size();
    cursor_.request = request(remote.rank, sequence);
    cursor_.buffer.store(&remote.buffer, std::memory_order_relaxed);
  }
  return sequence;
}

void AggregatingChannel::close_cursor() {
  if (cursor_.buffer.load(std::memory_order_relaxed) == nullptr) return;
  cursor_.buffer.store(nullptr, std::memory_order_relaxed);
  weight_ += latest_->keep_scattered(cursor_.next, cursor_.last_end);
}

void AggregatingChannel::interrupt() {
  if (cursor_.buffer.load(std::memory_order_relaxed) == nullptr) return;
  cursor_.buffer = nullptr;
  process_barrier();
  while (cursor_.is_appending.load(std::memory_order_acquire)) std::this_thread::yield();
  weight_ += latest_->keep_scattered(cursor_.next, cursor_.last_end);
}

void AggregatingChannel::join(ChannelRegistry& channels) {
  registry_ = channels.weak_from_this();
  error_->successor = channels.unreported;
}

/// The exception may unwind through memory that the engine's other requests use, on any route.
void AggregatingChannel::throw_remote_error() {
  require_working_mpi();
  if (!error_->is_pending()) return;
  const auto channels = registry_.lock();
  if (channels && team_.may_enter_mpi()) channels->wait_until_unused(all_memory);
  error_->report();
}

void AggregatingChannel::borrow(const CopyPlan::Bounds& memory) {
  if (!may_use(all_memory)) borrowed_ = memory;
  borrowed_ = {std::min(borrowed_.low, memory.low), std::max(borrowed_.high, memory.high)};
}

void AggregatingChannel::wait_until_unused(const CopyPlan::Bounds& memory) {
  if (!may_use(memory)) return;
  interrupt();
  retire();
  borrowed_ = {};
}

SequenceNumber AggregatingChannel::accumulate_one(const RemoteBuffer& remote,
                                                  std::uintptr_t element, const std::byte* operand,
                                                  Operation operation) {
  Batch& batch = batch_with_room(remote);
  const std::size_t before = batch.message.size();
  batch.accumulate(remote_window(remote), element, operand, operation);
  weight_ += batch.message.size() - before;
  return make_sequence(batch.id, false);
}

void AggregatingChannel::submit_pending() {
  if (!has_open_batches() || !team_.may_enter_mpi()) return;
  take_all([this](int rank, Batch&& batch) { dispatch(rank, std::move(batch)); });
}

std::uint64_t AggregatingChannel::stage(const RoutedTransfer& transfer) {
  const RemoteBuffer& remote = transfer.remote;
  std::uint64_t batch_id = 0;
  const auto add_piece = [&](const CopyPlan& piece) {
    Batch& batch = batch_with_room(remote);
    const std::size_t before = batch.weight();
    if (transfer.mode.kind == TransferKind::get) batch.local_buffers.add(transfer.local_buffer);
    batch.add(remote_window(remote), piece, transfer.mode);
    weight_ += batch.weight() - before;
    batch_id = batch.id;
  };
  const std::size_t most = transfer.plan.axes().empty() ? SIZE_MAX : largest_strided_piece;
  transfer.plan.for_each_piece(std::min(most, limits_.largest_piece), add_piece);
  return batch_id;
}

SequenceNumber AggregatingChannel::in_place(const RoutedTransfer& transfer, Side local) {
  const CopyPlan& plan = transfer.plan;
  borrow(plan.bounds(local));
  std::uint64_t batch_id = 0;
  walk(plan.axes(), plan.start(destination), plan.start(source),
       [&](const CopyPlan::Cursor& to, const CopyPlan::Cursor& from) {
         const std::array addresses{to.address(), from.address()};
         for (std::size_t done = 0; done < plan.run(); done += largest_call) {
           const std::span memory(to_pointer(addresses[local] + done),
                                  std::min(plan.run() - done, largest_call));
           batch_id = move_in_place(
               transfer, {addresses[opposite(local)] + done, {memory, local == destination}});
         }
       });
  end_in_place(transfer);
  return make_sequence(batch_id, true);
}

Batch& AggregatingChannel::batch_to(const RemoteBuffer& remote, const char* operation) {
  team_.require_mpi(operation);
  return open_batch_to(remote);
}

Batch& AggregatingChannel::open_batch_to(const RemoteBuffer& remote) {
  close_cursor();
  if (remote.rank != latest_rank_) {
    latest_ = open_.find(remote.rank);
    if (latest_ == nullptr) {
      latest_ = &open_.add(remote.rank, begin_batch());
      weight_ += batch_weight;
    }
    latest_rank_ = remote.rank;
  }
  latest_->remote_buffers.add(&remote.buffer);
  return *latest_;
}

std::optional<Batch> AggregatingChannel::take_batch(int rank) {
  close_cursor();
  Batch* const open = open_.find(rank);
  if (open == nullptr) return std::nullopt;
  std::optional<Batch> batch(std::move(*open));
  open_.erase(rank);
  latest_rank_ = -1;
  weight_ = open_.empty() ? 0 : weight_ - std::min(weight_, batch->weight() + batch_weight);
  return batch;
}

}  // namespace transom::detail
