#include "mpi/transport/rma/revocable_batches.hpp"

#include "mpi/transport/rma/pending_ops.hpp"

#include <algorithm>
#include <thread>

namespace transom::detail::rma {
namespace {

/// How long an ack may take: a few round trips of such a network, and a nanosecond for each byte.
std::chrono::nanoseconds patience(bool has_passive_progress, std::size_t bytes) {
  return std::chrono::microseconds(has_passive_progress ? 5 : 50) + std::chrono::nanoseconds(bytes);
}

/// A rank that was in plain MPI at one flush is likely to be there at the next, even if it calls
/// Transom in between. So it counts as away for this many times the wait for an ack, which keeps
/// the waits of its revocations to a few percent of the time.
constexpr int distrust = 64;

/// A stream of signalled puts allocates once for this many bytes. Flow control counts more than
/// that for any message, so it also bounds the room that is never used.
constexpr std::size_t room_for_copies = SentBatch::message_weight * 3 / 4;

}  // namespace

bool RevocableBatches::try_send(int rank, Batch& batch, bool wants_ack) {
  return send_now(rank, batch, wants_ack) || (make_room(rank) && send_now(rank, batch, wants_ack));
}

bool RevocableBatches::send_now(int rank, Batch& batch, bool wants_ack) {
  const std::scoped_lock lock(mutex_);
  Target& target = targets_.find_or_add(rank);
  Kept sent;
  const auto receipt =
      target.is_replaying ? std::nullopt : am_.send_revocable(rank, batch, wants_ack, sent);
  if (!receipt) return false;
  target.bytes += target.unacked.emplace_back(std::move(sent)).records().size();
  forget(target, receipt->acked);
  return true;
}

void RevocableBatches::keep_alone(Target& target, const SignalledPut& put,
                                  const std::shared_ptr<RemoteErrorSlot>& sender,
                                  const MpiAmTransport::Receipt& receipt) {
  ByteBuffer copies = std::move(spare_);
  copies.truncate(0);
  copies.extend(room_for_copies);
  copies.truncate(sizeof(wire::MessageHeader));
  put.write(copies.extend(put.size()));
  target.unacked.push_back({{receipt.id, receipt.sequence, sender, {std::move(copies)}}, true});
}

bool RevocableBatches::is_away(int rank) {
  const std::scoped_lock lock(mutex_);
  Target* const target = targets_.find(rank);
  if (target == nullptr) return false;
  if (!target->is_replaying) forget_acked(rank, *target);
  auto& until = target->distrusted_until;
  if (until && Clock::now() >= *until) until.reset();
  return until || target->is_away();
}

/// If flow control forbids another batch, waits until it allows one or none to `rank` is left to
/// wait for. Returns whether that has made room.
bool RevocableBatches::make_room(int rank) {
  const Congestion congestion = am_.backlog(rank).congestion;
  if (congestion == Congestion::none) return false;
  if (congestion == Congestion::all_ranks) am_.ask_all_for_acks();
  bool has_room = false;
  am_.await_target(rank, [&] {
    has_room = am_.backlog(rank).congestion == Congestion::none;
    return has_room || test({rank, nullptr, UINT64_MAX}, Caller::waits);
  });
  return has_room || am_.backlog(rank).congestion == Congestion::none;
}

/// Without a `sender`, the range is that of all channels.
bool RevocableBatches::test(const Range& batches, Caller caller) {
  const int rank = batches.rank;
  std::unique_lock lock(mutex_);
  Target* const target = targets_.find(rank);
  if (target == nullptr) return true;
  if (target->is_replaying) return false;
  forget_acked(rank, *target);
  const auto oldest = std::ranges::find_if(target->unacked, [&](const Kept& one) {
    return one.sequence > target->revoked &&
           (batches.sender == nullptr || one.sender.get() == batches.sender);
  });
  if (oldest == target->unacked.end() ||
      oldest->id - oldest->count_after(target->acked) >= batches.last_id) {
    return true;
  }
  const auto ask_for_ack = [&](const Kept& batch) {
    static_cast<void>(am_.has_reached(AmTransport::Stage::complete, rank, batch.id));
  };
  ask_for_ack(*oldest);
  if (!is_overdue(rank, *target) || !(may_block(caller) || answers_now(rank, *target)))
    return false;

  ask_for_ack(target->unacked.back());  // which will say that the target is back
  target->is_replaying = true;
  lock.unlock();
  or_fail_permanently([&] {
    const std::uint64_t answered = replay(rank, *target);
    am_.await_target(rank, [&] { return am_.backlog(rank).acked >= answered; });
  });
  lock.lock();
  if (target->wait == Target::Wait::for_ack_again) {
    target->distrusted_until =
        Clock::now() + distrust * patience(pool_.has_passive_progress(), target->bytes);
  }
  target->revoked = target->unacked.back().sequence;
  target->wait = Target::Wait::none;
  target->is_replaying = false;
  return true;
}

void RevocableBatches::quiet() {
  const auto is_quiet = [&] {
    const std::scoped_lock lock(mutex_);
    bool is_any_busy = false;
    targets_.erase_if([&](int rank, Target& target) {
      const bool is_busy = target.is_replaying || !target.probe.is_idle();
      is_any_busy = is_any_busy || is_busy;
      if (!is_busy) forget_acked(rank, target);
      return !is_busy && target.unacked.empty();
    });
    return !is_any_busy;
  };
  if (!is_quiet())
    team_.wait_until(PollMode::mpi, is_quiet, "other ranks to answer one-sided requests");
}

void RevocableBatches::forget(Target& target, std::uint64_t acked) {
  auto& kept = target.unacked;
  if (std::exchange(target.acked, acked) == acked || kept.empty()) return;
  if (kept.front().sequence - kept.front().joined <= acked) target.wait = Target::Wait::none;
  for (; !kept.empty() && kept.front().sequence <= acked; kept.pop_front()) {
    Kept& oldest = kept.front();
    target.bytes -= oldest.records().size();
    if (oldest.is_copy) {
      spare_ = std::move(oldest.outgoing.message);
    } else {
      am_.release(std::move(oldest.outgoing));
    }
  }
}

/// A target that has yet to enter MPI may be about to call Transom, so only one that has answered a
/// probe, and then still sends no ack, is taken to be away.
bool RevocableBatches::is_overdue(int rank, Target& target) const {
  using Wait = Target::Wait;
  const auto begin = [&](Wait wait) {
    target.wait = wait;
    target.deadline = Clock::now() + patience(pool_.has_passive_progress(), target.bytes);
  };
  if (target.wait == Wait::none) {
    target.probe_time = patience(pool_.has_passive_progress(), 0);
    if (target.is_away()) return true;
    begin(Wait::for_ack);
  }
  if (target.wait == Wait::for_ack && Clock::now() >= target.deadline) {
    target.wait = Wait::for_probe;
  }
  if (target.wait == Wait::for_probe && target.probe.is_answered(claims_.probed(rank))) {
    begin(Wait::for_ack_again);
  }
  return target.wait == Wait::for_ack_again && Clock::now() >= target.deadline;
}

/// A revocation cannot be left half done, so it blocks. It is least likely to do so for long right
/// after a new probe has been answered. The time for that answer doubles, so that a slow network
/// gets enough.
bool RevocableBatches::answers_now(int rank, Target& target) const {
  const Clock::time_point deadline = Clock::now() + target.probe_time;
  target.wait = Target::Wait::for_probe;
  if (!target.probe.is_idle()) return false;
  while (!target.probe.is_answered(claims_.probed(rank))) {
    if (Clock::now() > deadline) {
      target.probe_time *= 2;
      return false;
    }
    if (Backoff::is_core_contested()) std::this_thread::yield();
  }
  return true;
}

/// Returns the sequence number of the latest batch whose reply is on its way, with results or an
/// error.
std::uint64_t RevocableBatches::replay(int rank, const Target& target) const {
  const auto [executed, refused] = claims_.revoke(rank, target.unacked.back().sequence);
  std::uint64_t answered = refused;
  for (const Kept& kept : target.unacked) {
    if (kept.sequence <= target.revoked) continue;
    if (kept.sequence <= executed) {
      if (kept.gets) answered = std::max(answered, kept.sequence);
      continue;
    }
    const std::size_t bytes_each = kept.records().size() / (kept.joined + 1);
    const std::span records = kept.records().last(kept.count_after(executed) * bytes_each);
    Batch batch(kept.id, {});
    std::ranges::copy(records, batch.message.extend(records.size()));
    if (kept.gets) batch.deliveries = kept.gets->deliveries;
    PendingOps calls(team_, rank, *kept.sender);
    calls.replay(std::move(batch), pool_);
    calls.complete_remote();
  }
  return answered;
}

}  // namespace transom::detail::rma
