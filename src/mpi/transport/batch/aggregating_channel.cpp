#include "mpi/transport/batch/aggregating_channel.hpp"

#include "mpi/runtime/threads.hpp"
#include "mpi/transport/channel_registry.hpp"

#include <algorithm>

namespace transom::detail {
namespace {

/// With more than this in all its open batches, a channel sends them.
constexpr std::size_t most_staged = 4 * mib;

/// What an open batch costs before it holds anything.
constexpr std::size_t batch_weight = 512;

constexpr std::size_t most_roomy_batches = 8;

/// The limit for a thread that may not send. A batch has to fit one message.
constexpr std::size_t largest_held_batch = 1024 * mib;

/// The most in one batch, so that a request of many long runs is subject to flow control.
constexpr std::size_t most_rendezvous = 64;

/// From this size a request is cut into pieces of `Limits::bulk_piece`.
constexpr std::size_t smallest_bulk = 96 * kib;

static_assert(wire::largest_scattered <= PutCursor::most_bytes);

/// Whether every rank has a key of its own, and every address in that part is an offset of 32 bits.
bool suits_cursor(const Team& team, const RemoteBuffer& remote) {
  const auto [offset, count] = remote.buffer.part(remote.rank);
  return team.size() <= PutCursor::most_ranks && remote.base == 0 &&
         offset + count * remote.buffer.element_size <= UINT32_MAX;
}

bool needs_mpi_atomics(const RoutedTransfer& transfer) {
  return !transfer.mode.operation.is_replace() &&
         transfer.remote.buffer.window->owner_needs_mpi_atomics();
}

}  // namespace

/// Up to 64 KiB, copying at both ends costs less than a second message. A batch is sent eagerly, so
/// its target works on it while the next is filled. But where eager messages are small, a large
/// request is faster in a few long ones.
AggregatingChannel::Limits AggregatingChannel::message_limits() {
  const std::size_t eager = quirks::eager_bytes();
  const std::size_t piece = eager - wire::room_for_headers;
  return {.long_run = 64 * kib + 1,
          .long_signalled_run = 64 * kib + 1,
          .full_batch = eager,
          .largest_piece = piece,
          .bulk_piece = eager < quirks::most_eager_bytes ? 512 * kib : piece};
}

/// The bytes of data that one more request may add.
std::size_t AggregatingChannel::room_in(const Batch& batch) const noexcept {
  const std::size_t taken = batch.weight() - sizeof(wire::MessageHeader) + wire::room_for_headers;
  return limits_.full_batch - std::min(limits_.full_batch, taken);
}

/// The room in a batch that a piece of `bytes` would send off unfilled. It is 0 if there is no such
/// batch, or if its room is too small to be worth a record.
std::size_t AggregatingChannel::room_to_top_up(int rank, std::size_t bytes) {
  close_cursor();
  const Batch* const open = open_batch(rank);
  if (open == nullptr || bytes > limits_.full_batch) return 0;
  const std::size_t room = room_in(*open);
  const bool is_wasted = room < bytes && room >= limits_.full_batch / 8;
  return is_wasted && team_.may_enter_mpi() && !may_grow(rank, *open) ? room : 0;
}

/// Room is made before a request and not after, so that a signal can join the last one.
Batch& AggregatingChannel::batch_with_room(const RemoteBuffer& remote, std::size_t bytes) {
  close_cursor();
  if (weight_ >= most_staged) submit_pending();
  Batch& batch = open_batch_to(remote, bytes);
  if (bytes <= room_in(batch) || batch.records().empty()) return batch;
  if (team_.may_enter_mpi() ? may_grow(remote.rank, batch) : batch.weight() < largest_held_batch)
    return batch;
  team_.require_mpi("putting more than 1 GiB to one rank between fences");
  const bool is_bulk = batch.weight() > limits_.full_batch;
  dispatch(remote.rank, *take_batch(remote.rank));
  // MPI moves such a batch only while both ranks poll, and it is best moved while it is in cache.
  if (is_bulk) team_.progress();
  return open_batch_to(remote, bytes);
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
                                             std::span<const std::byte> data, PutCursor* cursor) {
  Batch& batch = batch_with_room(remote, data.size());
  const std::size_t before = batch.message.size();
  batch.put(remote_window(remote), address, data);
  weight_ += batch.message.size() - before;
  const SequenceNumber sequence = make_sequence(batch.id, false);
  // Puts that take turns between ranks or buffers would only open and close the cursor.
  const Part part{&remote.buffer, remote.rank};
  const bool is_repeat = std::exchange(last_put_, part) == part;
  if (cursor == nullptr || !is_repeat || !suits_cursor(team_, remote)) return sequence;
  // A lone put may be the first of many adjacent ones, which share a shorter record.
  const auto room = batch.room_to_scatter(was_scattering_ ? 1 : 2, room_in(batch));
  if (!room.empty() && has_process_barrier()) {
    cursor_ = cursor;
    cursor->open(PutCursor::key_of(remote.rank, data.size()), remote.buffer, room,
                 request(remote.rank, sequence));
  }
  return sequence;
}

void AggregatingChannel::close_cursor() noexcept {
  if (cursor_ == nullptr) return;
  const std::size_t added = latest_->keep_scattered(cursor_->close());
  weight_ += added;
  was_scattering_ = added != 0 && latest_->ends_scattered();
  cursor_ = nullptr;
}

void AggregatingChannel::interrupt() {
  if (cursor_ == nullptr) return;
  weight_ += latest_->keep_scattered(cursor_->interrupt());
  cursor_ = nullptr;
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

SequenceNumber AggregatingChannel::accumulate_run(const RemoteBuffer& remote,
                                                  std::uintptr_t address,
                                                  std::span<const std::byte> data,
                                                  Operation operation) {
  Batch& batch = batch_with_room(remote, data.size());
  batch.needs_mpi_atomics |= remote.buffer.window->owner_needs_mpi_atomics();
  const std::size_t before = batch.message.size();
  batch.accumulate(remote_window(remote), address, data, operation);
  weight_ += batch.message.size() - before;
  return make_sequence(batch.id, false);
}

void AggregatingChannel::submit_pending() {
  if (!has_open_batches() || !team_.may_enter_mpi()) return;
  take_all([this](int rank, Batch&& batch) { dispatch(rank, std::move(batch)); });
}

std::size_t AggregatingChannel::piece_bytes(const RoutedTransfer& transfer) const {
  const bool is_put =
      transfer.mode.kind != TransferKind::get && transfer.mode.operation.is_replace();
  if (!is_put && limits_.other_piece) return *limits_.other_piece;
  return transfer.plan.bytes() >= smallest_bulk ? limits_.bulk_piece : limits_.largest_piece;
}

std::uint64_t AggregatingChannel::stage(const RoutedTransfer& transfer) {
  const RemoteBuffer& remote = transfer.remote;
  const bool is_get = transfer.mode.kind == TransferKind::get;
  const std::size_t run = transfer.plan.run();
  const std::size_t width = Batch::index_width(transfer.plan, is_get ? source : destination);
  std::uint64_t batch_id = 0;
  const auto with_indices = [&](const CopyPlan& piece) {
    return piece.bytes() + piece.bytes() / piece.run() * width;
  };
  const auto data_in = [&](std::size_t room) {
    if (width == 0) return room;
    return run + width <= room ? room / (run + width) * run : room - std::min(room, width);
  };
  const auto add = [&](const CopyPlan& piece) {
    Batch& batch = batch_with_room(remote, with_indices(piece));
    const std::size_t before = batch.weight();
    if (is_get) {
      batch.local_buffers.add(transfer.local_buffer);
      batch.weight_of_calls += limits_.get_weight;
    }
    batch.needs_mpi_atomics |= needs_mpi_atomics(transfer);
    batch.add(remote_window(remote), piece, transfer.mode);
    weight_ += batch.weight() - before;
    batch_id = batch.id;
  };
  const auto top_up_and_add = [&](const CopyPlan& piece) {
    const std::size_t room = room_to_top_up(remote.rank, with_indices(piece));
    const auto parts = room != 0 ? piece.split(data_in(room)) : std::nullopt;
    if (!parts) return add(piece);
    add(parts->first);
    add(parts->second);
  };
  transfer.plan.for_each_piece(data_in(piece_bytes(transfer)), top_up_and_add,
                               CopyPlan::Piece::tile);
  return batch_id;
}

SequenceNumber AggregatingChannel::in_place(const RoutedTransfer& transfer, Side local) {
  const CopyPlan& plan = transfer.plan;
  borrow(plan.bounds(local));
  std::uint64_t batch_id = 0;
  for_each_run(plan, [&](std::uintptr_t to, std::uintptr_t from) {
    const std::array addresses{to, from};
    for (std::size_t done = 0; done < plan.run(); done += largest_call) {
      const std::span memory(to_pointer(addresses[local] + done),
                             std::min(plan.run() - done, largest_call));
      batch_id = move_in_place(transfer,
                               {addresses[opposite(local)] + done, {memory, local == destination}});
    }
  });
  end_in_place(transfer);
  return make_sequence(batch_id, true);
}

std::uint64_t AggregatingChannel::add_rendezvous(const RoutedTransfer& transfer,
                                                 const Chunk& chunk) {
  const RemoteBuffer& remote = transfer.remote;
  const Batch* const open = open_batch(remote.rank);
  if (open != nullptr && (open->rendezvous.size() >= most_rendezvous ||
                          (room_in(*open) == 0 && !may_grow(remote.rank, *open)))) {
    dispatch(remote.rank, *take_batch(remote.rank));
  }
  Batch& batch = batch_to(remote, "a copy off the shared route");
  batch.local_buffers.add(transfer.local_buffer);
  batch.add_rendezvous(remote_window(remote), chunk.remote_address, chunk.local);
  return batch.id;
}

bool AggregatingChannel::has_only_open_writes_to(int rank) const {
  const Batch* const open = open_batch(rank);
  return open != nullptr && open_.size() == 1 && open->has_only_writes() && am_.has_handlers();
}

/// Another thread may have sent the batch meanwhile, to free an exposed array.
std::uint64_t AggregatingChannel::send_with_call(int rank, HandlerId handler,
                                                 std::span<const std::byte> payload) {
  std::optional<Batch> batch = take_batch(rank);
  if (!batch) batch = begin_batch(payload.size());
  const std::uint64_t id = batch->id;
  batch->call(handler, payload);
  send(rank, std::move(*batch), true);
  return id;
}

void AggregatingChannel::complete_sent(int rank) {
  const std::uint64_t* const last = last_sent_.find(rank);
  if (last == nullptr) return;
  am_.await(Stage::complete, rank, *last);
  last_sent_.erase(rank);
}

void AggregatingChannel::complete_all_sent() {
  AggregatingChannel::end_fence();  // so that all ranks are asked before any is waited for
  while (!last_sent_.empty()) complete_sent(last_sent_.any_rank());
}

void AggregatingChannel::complete_sent_locally() {
  last_sent_.for_each([this](int rank, std::uint64_t batch_id) {
    am_.await(Stage::local_side_free, rank, batch_id);
  });
}

void AggregatingChannel::end_fence() {
  last_sent_.erase_if([this](int rank, std::uint64_t batch_id) {
    return am_.has_reached(Stage::complete, rank, batch_id);
  });
}

Batch& AggregatingChannel::batch_to(const RemoteBuffer& remote, const char* operation) {
  team_.require_mpi(operation);
  return open_batch_to(remote, 0);
}

/// However small its first request is, a batch may fill up. But its weight does not count the room
/// that it has to spare, so only a few get that room in advance.
Batch AggregatingChannel::begin_batch(std::size_t bytes) {
  const bool is_roomy = open_.size() < most_roomy_batches;
  Batch batch = am_.new_batch(is_roomy ? std::max(bytes, quirks::most_eager_bytes) : bytes);
  batch.sender = error_;
  return batch;
}

Batch& AggregatingChannel::open_batch_to(const RemoteBuffer& remote, std::size_t bytes) {
  close_cursor();
  if (remote.rank != latest_rank_) {
    latest_ = open_.find(remote.rank);
    if (latest_ == nullptr) {
      latest_ = &open_.add(remote.rank, begin_batch(bytes));
      weight_ += batch_weight;
    }
    latest_rank_ = remote.rank;
  }
  latest_->remote_buffers.add(&remote.buffer);
  return *latest_;
}

void AggregatingChannel::reopen(int rank, Batch&& batch) {
  weight_ += batch.weight() + batch_weight;
  open_.add(rank, std::move(batch));
}

std::optional<Batch> AggregatingChannel::take_batch(int rank) {
  close_cursor();
  Batch* const open = open_.find(rank);
  std::optional<Batch> batch;  // the one result, so that it is not moved again
  if (open == nullptr) return batch;
  batch.emplace(std::move(*open));
  open_.erase(rank);
  latest_rank_ = -1;
  weight_ = open_.empty() ? 0 : weight_ - std::min(weight_, batch->weight() + batch_weight);
  return batch;
}

}  // namespace transom::detail
