#include "mpi/transport/batch/aggregating_channel.hpp"

#include "mpi/runtime/threads.hpp"
#include "mpi/transport/channel_registry.hpp"

#include <algorithm>
#include <thread>

namespace transom::detail {
namespace {

/// With more than this in all its open batches, a channel sends them off.
constexpr std::size_t most_staged = 4 * mib;

/// What an open batch costs before it holds anything.
constexpr std::size_t batch_weight = 512;

/// Of a thread that may not send it. It has to fit one message.
constexpr std::size_t largest_held_batch = 1024 * mib;

/// A strided piece fits a fragment, so that its target can unpack it while the next one travels.
constexpr std::size_t largest_strided_piece = quirks::eager_bytes - kib;

}  // namespace

/// Room is made before a request and not after, so that a signal can join the last one.
Batch& BatchingChannel::batch_with_room(const Remote& remote) {
  close_lane();
  if (weight_ >= most_staged) push();
  Batch& batch = open_batch_to(remote);
  if (batch.weight() < limits_.full_batch) return batch;
  if (!team_.may_enter_mpi() && batch.weight() < largest_held_batch) return batch;
  team_.require_mpi("putting more than 1 GiB to one rank between fences");
  dispatch(remote.rank, *take_batch(remote.rank));
  return open_batch_to(remote);
}

Ticket BatchingChannel::put(const Transfer& transfer) {
  const CopyPlan& plan = transfer.plan;
  const bool is_lone =
      transfer.signal_follows && plan.axes().empty() && open_batch(transfer.remote.rank) == nullptr;
  if (plan.run() >= (is_lone ? limits_.long_signalled_run : limits_.long_run) &&
      team_.may_enter_mpi()) {
    const Ticket ticket = in_place(transfer, source);
    if (transfer.borrowed) wait_source(transfer.remote.rank, ticket);
    return ticket;
  }
  const auto add = [](Batch& batch, const FarEnd& far, const CopyPlan& piece) {
    batch.put(far, piece);
  };
  return make_ticket(stage(transfer, add), false);
}

Ticket BatchingChannel::put_small(const Remote& remote, std::uintptr_t address,
                                  std::span<const std::byte> data) {
  Batch& batch = batch_with_room(remote);
  const std::size_t before = batch.message.size();
  batch.put(far_end(remote), address, data);
  weight_ += batch.message.size() - before;
  const Ticket ticket = make_ticket(batch.id, false);
  if (const auto room = batch.room_to_scatter();
      !room.empty() && remote.base == 0 && has_process_barrier()) {
    lane_.rank = remote.rank;
    lane_.bytes = data.size();
    lane_.next = room.data();
    lane_.end = room.data() + room.size();
    lane_.last_end = address + data.size();
    lane_.ticket = ticket;
    lane_.channel = serial();
    lane_.buffer.store(&remote.buffer, std::memory_order_relaxed);
  }
  return ticket;
}

void BatchingChannel::close_lane() {
  if (lane_.buffer.load(std::memory_order_relaxed) == nullptr) return;
  lane_.buffer.store(nullptr, std::memory_order_relaxed);
  weight_ += latest_->keep_scattered(lane_.next, lane_.last_end);
}

void BatchingChannel::interrupt() {
  if (lane_.buffer.load(std::memory_order_relaxed) == nullptr) return;
  lane_.buffer = nullptr;
  process_barrier();
  while (lane_.is_appending.load(std::memory_order_acquire)) std::this_thread::yield();
  weight_ += latest_->keep_scattered(lane_.next, lane_.last_end);
}

void BatchingChannel::join(Roster& roster) {
  roster_ = roster.weak_from_this();
  refusal_->heir = roster.unheard;
}

/// The error may unwind through the memory of its engine's other requests, on any route.
void BatchingChannel::report_refusal() {
  require_working_mpi();
  if (!refusal_->is_news()) return;
  if (const auto roster = roster_.lock(); roster && team_.may_enter_mpi())
    roster->give_back(all_memory);
  refusal_->report();
}

void BatchingChannel::borrow(const CopyPlan::Bounds& memory) {
  if (!has_borrowed(all_memory)) borrowed_ = memory;
  borrowed_ = {std::min(borrowed_.low, memory.low), std::max(borrowed_.high, memory.high)};
}

void BatchingChannel::give_back(const CopyPlan::Bounds& memory) {
  if (!has_borrowed(memory)) return;
  interrupt();
  retire();
  borrowed_ = {};
}

Ticket BatchingChannel::get(const Transfer& transfer) {
  team_.require_mpi("a get off the shared route");
  if (transfer.plan.run() >= limits_.long_run) return in_place(transfer, destination);
  borrow(transfer.plan.bounds(destination));
  const auto add = [&](Batch& batch, const FarEnd& far, const CopyPlan& piece) {
    batch.local_buffers.add(transfer.local_owner);
    batch.get(far, piece);
  };
  return make_ticket(stage(transfer, add), true);
}

Ticket BatchingChannel::accumulate(const Transfer& transfer, Scalar scalar, Op op) {
  const auto add = [&](Batch& batch, const FarEnd& far, const CopyPlan& piece) {
    batch.accumulate(far, piece, scalar, op);
  };
  return make_ticket(stage(transfer, add), false);
}

Ticket BatchingChannel::accumulate_one(const Remote& remote, std::uintptr_t element,
                                       const std::byte* operand, Scalar scalar, Op op) {
  Batch& batch = batch_with_room(remote);
  const std::size_t before = batch.message.size();
  batch.accumulate(far_end(remote), element, operand, scalar, op);
  weight_ += batch.message.size() - before;
  return make_ticket(batch.id, false);
}

void BatchingChannel::push() {
  if (!has_open_batches() || !team_.may_enter_mpi()) return;
  take_all([this](int rank, Batch&& batch) { dispatch(rank, std::move(batch)); });
}

template <class Add>
std::uint64_t BatchingChannel::stage(const Transfer& transfer, Add add) {
  const Remote& remote = transfer.remote;
  std::uint64_t batch_id = 0;
  const auto add_piece = [&](const CopyPlan& piece) {
    Batch& batch = batch_with_room(remote);
    const std::size_t before = batch.weight();
    add(batch, far_end(remote), piece);
    weight_ += batch.weight() - before;
    batch_id = batch.id;
  };
  const std::size_t most = transfer.plan.axes().empty() ? SIZE_MAX : largest_strided_piece;
  transfer.plan.for_each_piece(std::min(most, limits_.largest_piece), add_piece);
  return batch_id;
}

Ticket BatchingChannel::in_place(const Transfer& transfer, End local) {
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
  return make_ticket(batch_id, true);
}

Batch& BatchingChannel::batch_to(const Remote& remote, const char* operation) {
  team_.require_mpi(operation);
  return open_batch_to(remote);
}

Batch& BatchingChannel::open_batch_to(const Remote& remote) {
  close_lane();
  if (remote.rank != latest_rank_) {
    latest_ = open_.find(remote.rank);
    if (latest_ == nullptr) {
      latest_ = &open_.add(remote.rank, begin_batch());
      weight_ += batch_weight;
    }
    latest_rank_ = remote.rank;
  }
  latest_->far_buffers.add(&remote.buffer);
  return *latest_;
}

const Batch* BatchingChannel::open_batch(int rank) const { return open_.find(rank); }

std::optional<Batch> BatchingChannel::take_batch(int rank) {
  close_lane();
  Batch* const open = open_.find(rank);
  if (open == nullptr) return std::nullopt;
  std::optional<Batch> batch(std::move(*open));
  open_.erase(rank);
  latest_rank_ = -1;
  weight_ = open_.empty() ? 0 : weight_ - std::min(weight_, batch->weight() + batch_weight);
  return batch;
}

}  // namespace transom::detail
