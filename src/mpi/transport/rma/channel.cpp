#include "mpi/transport/rma/channel.hpp"

#include <algorithm>
#include <cstddef>

namespace transom::detail::rma {
namespace {

constexpr const char* signalling = "a signal on the rma route";
constexpr const char* completing = "completing a request on the rma route";

/// With more than this in flight, the channel flushes. MPI keeps something for each call.
constexpr std::size_t most_in_flight = 4 * mib;
constexpr std::size_t call_weight = kib;

/// Puts share a one-sided call, but each get takes its own. This weight keeps the gets in flight to
/// a few thousand, and so bounds the time for which a revocation blocks.
constexpr std::size_t get_weight = call_weight / 2;

/// From this size a run is worth a call of its own.
constexpr std::size_t long_run = 8 * kib;

constexpr std::size_t full_one_sided_batch = mib;

/// From this many runs, one message is faster than one-sided calls.
constexpr std::size_t many_runs = 8;

constexpr SequenceNumber all_requests = make_sequence(UINT64_MAX / 2, true);

bool prefers_messages(const Transport& transport) {
  return transport.revocable && !transport.pool.has_passive_progress();
}

Channel::Limits limits_of(const Transport& transport) {
  // A one-sided signal flushes at once, so the put before it gains nothing by being staged.
  constexpr Channel::Limits one_sided{.long_run = long_run,
                                      .long_signalled_run = 1,
                                      .full_batch = full_one_sided_batch,
                                      .get_weight = get_weight};
  if (!transport.revocable) return one_sided;
  Channel::Limits limits = Channel::message_limits();
  limits.other_piece = one_sided.largest_piece;  // as it may become a one-sided call
  limits.get_weight = get_weight;
  if (prefers_messages(transport)) {
    limits.long_signalled_run = SIZE_MAX;  // only what has been copied can be revoked
  } else {
    limits.long_run = limits.long_signalled_run = long_run;
  }
  return limits;
}

}  // namespace

Channel::Channel(std::shared_ptr<Transport> transport)
    : AggregatingChannel(transport->team, transport->am, limits_of(*transport)),
      transport_(std::move(transport)),
      prefers_messages_(prefers_messages(*transport_)) {}

Channel::~Channel() {
  if (pending_.empty()) return;
  for (auto& [rank, ops] : pending_) {
    if (ops.probe) transport_->adopt(std::move(ops.probe));
    if (ops.quiets == transport_->quiets) transport_->has_orphaned_puts = true;
  }
  --transport_->busy_channels;
}

std::uint64_t Channel::update(const RemoteBuffer& remote, std::uintptr_t element,
                              const AtomicOp& how) {
  team_.require_mpi("an atomic on the rma route");
  const Window& window = *remote.buffer.window;
  const auto update = [&] {
    return update_by_mpi(team_, {window, remote.rank}, element - remote.base, how);
  };
  if (window.dynamic() == nullptr) return update();
  std::uint64_t held = 0;
  or_fail_permanently([&] {
    if (window.dynamic()->enter(remote.rank, window.id())) {
      held = update();
    } else {
      error_->note(remote.rank, wire::describe_revoked(size_of(how.type)));
    }
    window.dynamic()->leave(remote.rank, std::array{window.id()});
  });
  return held;
}

void Channel::notify(const RemoteBuffer& remote, std::uintptr_t counter) {
  team_.require_mpi(signalling);
  if (!transport_->revocable) {
    flush(remote.rank);
    return raise(remote, counter);
  }
  const Batch* const open = open_batch(remote.rank);
  if (open != nullptr && !open->has_only_writes()) dispatch(remote.rank, *take_batch(remote.rank));
  prepare_signal(remote.rank);
  batch_to(remote, signalling).signal(remote_window(remote), counter);
  dispatch(remote.rank, *take_batch(remote.rank));
}

/// Completes the requests that a signal in a revocable batch could overtake.
[[gnu::always_inline]] inline void Channel::prepare_signal(int rank) {
  if (!pending_.empty() && pending_.contains(rank)) complete_remote(rank);
  if (!last_sent_.empty()) complete_sent(rank);
}

/// All earlier requests must be complete. MPI could hold the signal back until a flush.
void Channel::replay_signalled(int rank, Batch&& batch) {
  replay(rank, std::move(batch));
  if (pending_.contains(rank)) complete_remote(rank);
}

SequenceNumber Channel::put_small_and_notify(const RemoteBuffer& remote, std::uintptr_t address,
                                             std::span<const std::byte> data,
                                             const RemoteBuffer& signal, std::uintptr_t counter) {
  const bool is_lone = open_batch(remote.rank) == nullptr;
  if (transport_->revocable && is_lone && remote.rank != team_.rank()) [[likely]] {
    prepare_signal(remote.rank);
    const SignalledPut put = signalled_put(remote, address, data, signal, counter);
    if (const auto id = transport_->revocable->try_send(remote.rank, put, error_)) [[likely]] {
      last_revocable_.find_or_add(remote.rank) = *id;
      return make_sequence(*id, false);
    }
  }
  // After a timeout MPI could still read `data`, which is gone by then.
  if (transport_->revocable || !is_lone || pending_.contains(remote.rank) ||
      team_.wait_policy().may_give_up() || remote.buffer.window->dynamic() != nullptr) {
    return detail::Channel::put_small_and_notify(remote, address, data, signal, counter);
  }
  const RmaTarget target{*remote.buffer.window, remote.rank};
  const auto bytes = static_cast<int>(data.size());
  TRANSOM_MPI(MPI_Put, data.data(), bytes, MPI_BYTE, target.rank, target.at(address - remote.base),
              bytes, MPI_BYTE, target.window.handle());
  flush_window(team_, target.window.probed(target.rank));
  raise(signal, counter);
  return 0;
}

/// The signal is flushed, as MPI could otherwise hold it back until this rank's next flush.
void Channel::raise(const RemoteBuffer& signal, std::uintptr_t counter) {
  const RmaTarget target{*signal.buffer.window, signal.rank};
  PendingOps::raise(target, counter - signal.base);
  flush_window(team_, target.window.probed(target.rank));
}

bool Channel::test(int rank, SequenceNumber sequence) {
  PendingOps* const ops = start(rank, sequence, Caller::polls);
  if (ops == nullptr && are_messages_complete(rank, sequence, Caller::polls)) return true;
  team_.progress();
  if (ops != nullptr) {
    if (ops->quiets == transport_->quiets && !ops->is_answered()) return false;
    complete_remote(rank);
  }
  return are_messages_complete(rank, sequence, Caller::polls);
}

void Channel::wait(int rank, SequenceNumber sequence) {
  if (start(rank, sequence, Caller::waits) != nullptr) complete_remote(rank);
  const auto is_complete = [&] { return are_messages_complete(rank, sequence, Caller::waits); };
  if (!is_complete()) am_.await_target(rank, is_complete);
}

/// Only a fence that has thrown leaves batches behind that cannot be revoked.
bool Channel::are_messages_complete(int rank, SequenceNumber sequence, Caller caller) {
  const std::uint64_t* const sent = last_sent_.find(rank);
  const std::uint64_t* const revocable = last_revocable_.find(rank);
  if (sent == nullptr && revocable == nullptr) return true;
  team_.require_mpi(completing);
  if (sent != nullptr && !am_.has_reached(Stage::complete, rank, *sent)) return false;
  last_sent_.erase(rank);
  if (revocable == nullptr) return true;
  if (!transport_->revocable->test({rank, error_.get(), batch_of(sequence)}, caller)) return false;
  if (*revocable > batch_of(sequence)) return true;
  last_revocable_.erase(rank);
  last_with_gets_.erase(rank);
  return true;
}

void Channel::complete_revocable_gets(int rank) {
  if (const std::uint64_t* const batch_id = last_with_gets_.find(rank)) {
    const SequenceNumber sequence = make_sequence(*batch_id, true);
    am_.await_target(rank, [&] { return are_messages_complete(rank, sequence, Caller::waits); });
    last_with_gets_.erase(rank);
  }
}

void Channel::wait_source(int rank, SequenceNumber sequence) {
  if (!needs_local_side(sequence)) return;
  if (PendingOps* const ops = start(rank, sequence, Caller::waits)) ops->complete_locally();
  complete_sent(rank);
  complete_revocable_gets(rank);
}

void Channel::flush(int rank) { wait(rank, all_requests); }

void Channel::flush() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  take_all([this](int rank, Batch&& batch) { dispatch(rank, std::move(batch), Caller::waits); });
  end_fence();  // so that all ranks are asked before any is waited for
  complete_all_remote();
  complete_all_sent();
  while (!last_revocable_.empty()) flush(last_revocable_.any_rank());
}

void Channel::begin_fence() {
  if (is_idle()) return;
  team_.require_mpi(completing);
  take_all([this](int rank, Batch&& batch) {
    // Until the target fences, its accumulates would hold up other threads' messages behind it.
    if (batch.needs_mpi_atomics && team_.is_threaded() && transport_->pool.has_exposed()) {
      return dispatch(rank, std::move(batch));
    }
    send(rank, std::move(batch), true);
  });
  complete_all_remote();
}

void Channel::end_fence() {
  AggregatingChannel::end_fence();
  last_revocable_.erase_if([this](int rank, std::uint64_t batch_id) {
    if (!transport_->revocable->test({rank, error_.get(), batch_id}, Caller::polls)) return false;
    last_with_gets_.erase(rank);
    return true;
  });
}

void Channel::retire() {
  submit_pending();
  complete_sent_locally();
  while (!last_with_gets_.empty()) complete_revocable_gets(last_with_gets_.any_rank());
  // A heap reuses its blocks at once.
  if (pending_.contains(team_.rank())) complete_remote(team_.rank());
  for (auto& [rank, ops] : pending_) {
    ops.complete_locally();
    ops.buffers.clear();  // the area is quiet before it reuses a block
  }
}

std::uint64_t Channel::move_in_place(const RoutedTransfer& transfer, const Chunk& chunk) {
  if (prefers_messages_) return add_rendezvous(transfer, chunk);
  const RemoteBuffer& remote = transfer.remote;
  const std::uint64_t id = transport_->am.next_batch_id();
  PendingOps& ops = pending_to(remote.rank, id);
  ops.buffers.add(&remote.buffer);
  ops.buffers.add(transfer.local_buffer);
  weight_ += call_weight;
  const auto move = [&] {
    ops.move(*remote.buffer.window, chunk.remote_address - remote.base, chunk.local);
    if (ops.must_complete()) complete_remote(remote.rank);
  };
  remote.buffer.window->dynamic() != nullptr ? or_fail_permanently(move) : move();
  return id;
}

void Channel::dispatch(int rank, Batch&& batch, std::optional<Caller> awaited_by) {
  const bool wants_ack = awaited_by.has_value();
  const bool has_signal = batch.has_signal;
  try {
    if (is_faster_as_message(rank, batch, awaited_by) && try_send(rank, batch, wants_ack)) return;
    if (has_signal) flush(rank);
  } catch (const Timeout&) {
    reopen(rank, std::move(batch));
    throw;
  }
  has_signal ? replay_signalled(rank, std::move(batch)) : replay(rank, std::move(batch));
}

/// A batch that cannot be revoked is a message only if it is still open at a fence. And what is
/// best for a rank that is away depends on whether a signal, a fence or a flush comes next.
bool Channel::may_grow(int rank, const Batch& batch) const {
  return transport_->revocable && batch.weight() < full_one_sided_batch &&
         (batch.has_accumulate || !batch.has_only_writes() || transport_->revocable->is_away(rank));
}

/// A message costs nothing more if a flush has to wait for an ack anyway. But a wait would revoke
/// one to a rank that is away, and so move the data twice.
bool Channel::is_faster_as_message(int rank, const Batch& batch,
                                   std::optional<Caller> awaited_by) const {
  auto& revocable = transport_->revocable;
  if (!revocable || !batch.is_self_contained()) return false;
  if (batch.has_signal) return true;
  if (awaited_by && revocable->may_block(*awaited_by) && revocable->is_away(rank)) return false;
  if (batch.has_results()) return batch.runs >= many_runs && !revocable->is_away(rank);
  return batch.runs >= many_runs || last_revocable_.find(rank) != nullptr ||
         (prefers_messages_ && batch.weight() >= long_run);
}

[[gnu::always_inline]] inline bool Channel::try_send(int rank, Batch& batch, bool wants_ack) {
  const std::uint64_t id = batch.id;
  const bool has_gets = batch.has_results();
  if (rank == team_.rank() || !transport_->revocable->try_send(rank, batch, wants_ack))
    return false;
  last_revocable_.find_or_add(rank) = id;
  if (has_gets) last_with_gets_.find_or_add(rank) = id;
  return true;
}

void Channel::replay(int rank, Batch&& batch) {
  or_fail_permanently([&] {
    PendingOps& ops = pending_to(rank, batch.id);
    weight_ += batch.message.capacity() + batch.weight();  // as its puts are gathered in a copy
    weight_ += call_weight * ops.replay(std::move(batch), transport_->pool);
    if (ops.must_complete()) complete_remote(rank);
  });
}

PendingOps& Channel::pending_to(int rank, std::uint64_t batch_id) {
  if (weight_ >= most_in_flight) complete_all_remote();
  if (pending_.empty()) ++transport_->busy_channels;
  PendingOps& ops = pending_.try_emplace(rank, team_, rank, *error_).first->second;
  ops.first_batch = std::min(ops.first_batch, batch_id);
  ops.quiets = transport_->quiets;
  return ops;
}

/// Returns the pending calls that a request is among, or null if it is complete. The open batch
/// joins them, so that completing a request completes all earlier ones to that rank.
PendingOps* Channel::start(int rank, SequenceNumber sequence, Caller caller) {
  const Batch* const open = open_batch(rank);
  const auto ops = pending_.find(rank);
  if ((open == nullptr || open->id > batch_of(sequence)) &&
      (ops == pending_.end() || ops->second.first_batch > batch_of(sequence))) {
    return nullptr;
  }
  team_.require_mpi(completing);
  if (open != nullptr) dispatch(rank, *take_batch(rank), caller);
  const auto left = pending_.find(rank);
  return left != pending_.end() ? &left->second : nullptr;
}

void Channel::complete_remote(int rank) {
  pending_.at(rank).complete_remote();
  pending_.erase(rank);
  if (!pending_.empty()) return;
  --transport_->busy_channels;
  weight_ = 0;
}

void Channel::complete_all_remote() {
  while (!pending_.empty()) complete_remote(pending_.begin()->first);
}

}  // namespace transom::detail::rma
