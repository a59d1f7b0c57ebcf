#include "mpi/transport/batch/mpi_am_transport.hpp"

#include <algorithm>
#include <functional>

namespace transom::detail {

Batch MpiAmTransport::open_batch(std::shared_ptr<RemoteErrorSlot> sender) {
  const std::scoped_lock lock(mutex_);
  Batch batch(++last_id_, send_queue_.spare());
  batch.sender = std::move(sender);
  return batch;
}

bool MpiAmTransport::send(int rank, Batch&& batch, bool prompt) {
  const std::scoped_lock lock(mutex_);
  PeerSendState& peer = targets_.find_or_add(rank);
  post(rank, peer, std::move(batch),
       prompt ? wire::MessageHeader::batch_with_ack : wire::MessageHeader::batch);
  return peer.weight <= link_limit && weight_ <= total_limit;
}

void MpiAmTransport::await_room(int rank) {
  bool is_swamped = false;
  await_target(rank, [&] {
    const std::scoped_lock lock(mutex_);
    retire_acked(rank);
    is_swamped = weight_ > total_limit;
    const PeerSendState* const peer = targets_.find(rank);
    return is_swamped || peer == nullptr || peer->weight <= link_limit;
  });
  if (is_swamped) complete_all();
}

/// The batch and its bulk messages start under one lock, so they are matched in the same order.
void MpiAmTransport::post(int rank, PeerSendState& peer, Batch&& batch,
                          wire::MessageHeader::Kind kind) {
  const std::size_t weight = weight_on_the_way(batch);
  peer.unacked_weight += weight;
  // Asking at half the limit keeps a steady stream from ever stopping.
  const bool requests_ack = kind != wire::MessageHeader::batch || batch.reply_bytes > 0 ||
                            !batch.local_buffers.empty() || peer.unacked_weight >= link_limit / 2;
  if (requests_ack) peer.unacked_weight = 0;
  peer.weight += weight;
  weight_ += weight;

  if (requests_ack && kind == wire::MessageHeader::batch)
    kind = wire::MessageHeader::batch_with_ack;
  const wire::MessageHeader header{kind, 0, batch.id};
  std::memcpy(batch.message.data(), &header, sizeof header);
  send_queue_.send(std::move(batch.message), team_, rank);
  Sent& sent =
      peer.sent.emplace_back(Sent{batch.id, std::move(batch.sender), weight, requests_ack});
  batch.remote_buffers.clear();  // the area settles before it reuses a block
  if (batch.rendezvous_list.empty() && batch.deliveries.empty()) return;

  sent.local = std::make_unique<LocalCompletion>(LocalCompletion{std::move(batch)});
  for (const Batch::Rendezvous& rendezvous : sent.local->batch.rendezvous_list) {
    rendezvous.incoming
        ? sent.local->rendezvous_list.receive(rendezvous.memory, team_, rank, rendezvous_get_tag)
        : sent.local->rendezvous_list.send(rendezvous.memory, team_, rank, rendezvous_put_tag);
  }
}

void MpiAmTransport::post_empty(int rank, wire::MessageHeader::Kind kind) {
  post(rank, targets_.find_or_add(rank), {++last_id_, send_queue_.spare()}, kind);
}

void MpiAmTransport::request_ack(int rank, PeerSendState& peer) {
  if (!peer.sent.back().requests_ack) post_empty(rank, wire::MessageHeader::batch_with_ack);
}

void MpiAmTransport::ping(int rank) {
  const std::scoped_lock lock(mutex_);
  post_empty(rank, wire::MessageHeader::batch_with_ack);
}

void MpiAmTransport::spread_notice() {
  const std::scoped_lock lock(mutex_);
  pass_notice_on();
}

void MpiAmTransport::pass_notice_on() {
  if (are_notices_stopped_ || has_heard_notice_within(WaitTimer::until_notice / 2)) return;
  last_notice_ = std::chrono::steady_clock::now();
  for (std::int64_t stride = 1; stride < team_.size(); stride *= 2) {
    post_empty(static_cast<int>((team_.rank() + stride) % team_.size()),
               wire::MessageHeader::notice);
  }
}

bool MpiAmTransport::has_heard_notice_within(std::chrono::nanoseconds time) const noexcept {
  const auto last = last_notice_.load();
  return last != decltype(last)() && std::chrono::steady_clock::now() - last < time;
}

void MpiAmTransport::stop_notices() {
  {
    const std::scoped_lock lock(mutex_);
    are_notices_stopped_ = true;
  }
  complete_all();
}

bool MpiAmTransport::is_at_work_on(const Window& window) {
  const std::scoped_lock lock(mutex_);
  bool is_moving = false;
  origins_.for_each([&](int /*rank*/, PeerRecvState& origin) {
    if (origin.executor.is_moving(window) && team_.may_enter_mpi()) {
      static_cast<void>(origin.executor.is_idle());
    }
    is_moving = is_moving || origin.executor.is_moving(window);
  });
  return is_moving;
}

bool MpiAmTransport::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  retire_acked(rank);
  PeerSendState* const peer = targets_.find(rank);
  if (peer == nullptr) return true;
  std::deque<Sent>& sent = peer->sent;
  const auto batch = std::ranges::find(sent, batch_id, &Sent::id);
  if (batch == sent.end()) return true;

  if (stage == Stage::complete) {
    if (std::none_of(batch, sent.end(), std::mem_fn(&Sent::requests_ack))) request_ack(rank, *peer);
    return false;
  }
  return std::all_of(sent.begin(), batch + 1, [sender = batch->sender.get()](Sent& one) {
    if (one.sender.get() != sender || !one.local) return true;
    if (!one.local->rendezvous_list.are_complete() ||
        (one.local->batch.reply_bytes > 0 && !one.is_acked))
      return false;
    one.local.reset();
    return true;
  });
}

AmTransport::BatchesByRank MpiAmTransport::request_acks() {
  const std::scoped_lock lock(mutex_);
  BatchesByRank newest;
  targets_.for_each([&](int rank, PeerSendState& peer) {
    request_ack(rank, peer);
    newest.emplace_back(rank, peer.sent.back().id);
  });
  return newest;
}

bool MpiAmTransport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (targets_.empty()) return true;
  if (!team_.may_enter_mpi()) return false;
  targets_.for_each([&](int rank, PeerSendState& peer) { request_ack(rank, peer); });
  retire_acked(targets_.any_rank());
  return targets_.empty();
}

std::size_t MpiAmTransport::count_unfinished(int rank) {
  const std::scoped_lock lock(mutex_);
  const PeerSendState* const peer = targets_.find(rank);
  return peer != nullptr ? peer->sent.size() : 0;
}

void MpiAmTransport::finish() {
  team_.wait_to_the_end("the last answers to leave", [this] {
    const std::scoped_lock lock(mutex_);
    return send_queue_.reap();
  });
}

void MpiAmTransport::retire_acked(int rank) {
  PeerSendState* const found = targets_.find(rank);
  if (found == nullptr) return;
  PeerSendState& peer = *found;
  while (!peer.sent.empty() && peer.sent.front().is_complete()) {
    peer.weight -= peer.sent.front().weight;
    weight_ -= peer.sent.front().weight;
    peer.sent.pop_front();
  }
  if (peer.sent.empty()) targets_.erase(rank);
}

ProgressResult MpiAmTransport::progress(unsigned polls) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_here;
  require_working_mpi();  // an answer might be for memory that has gone
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return ProgressResult::nothing;
  send_queue_.reap();
  const bool received = receive(polls);
  origins_.erase_if([this](int rank, PeerRecvState& origin) { return advance(rank, origin); });
  return received ? ProgressResult::something : ProgressResult::nothing;
}

/// A probe, and not a posted receive: a sender that leaves MPI halfway through a message must not
/// hold up the other senders' messages.
bool MpiAmTransport::receive(unsigned polls) {
  std::optional<ProbedMessage> matched;
  for (; !matched && polls > 0; --polls) matched = match(team_.comm(), MPI_ANY_SOURCE, batch_tag);
  if (!matched) return false;
  const int rank = matched->source;
  PeerRecvState& origin = origins_.find_or_add(rank, team_, pool_, rank);
  const std::size_t size = matched->bytes;
  if (origin.incoming_messages.empty() || !origin.incoming_messages.back().continues) {
    if (spare_messages_.empty()) spare_messages_.emplace_back();
    origin.incoming_messages.splice(origin.incoming_messages.end(), spare_messages_);
    origin.incoming_messages.back().landed = 0;
    ByteBuffer& message = origin.incoming_messages.back().message = send_queue_.spare();
    message.extend(size == fragment_bytes ? largest_fragmented : size);  // so that it never moves
    message.truncate(0);
  }
  IncomingMessage& incoming = origin.incoming_messages.back();
  incoming.continues = size == fragment_bytes;
  incoming.fragments.receive({incoming.message.extend(size), size}, *matched);
  return true;
}

/// Returns whether nothing of that origin's is left.
bool MpiAmTransport::advance(int rank, PeerRecvState& origin) {
  while (!origin.incoming_messages.empty()) {
    if (!take(rank, origin, origin.incoming_messages.front())) return false;
    send_queue_.recycle(std::move(origin.incoming_messages.front().message));
    spare_messages_.clear();
    spare_messages_.splice(spare_messages_.end(), origin.incoming_messages,
                           origin.incoming_messages.begin());
  }
  return origin.executor.is_idle();
}

/// Works on as much of a message as has landed. Returns whether that was all of it.
bool MpiAmTransport::take(int rank, PeerRecvState& origin, IncomingMessage& incoming) {
  const bool is_delivered = incoming.fragments.are_complete();
  if (is_delivered) incoming.landed = incoming.message.size();
  const bool is_whole = is_delivered && !incoming.continues;
  wire::MessageHeader header{};
  if (incoming.landed < sizeof header) return is_whole;
  std::memcpy(&header, incoming.message.data(), sizeof header);
  const auto body = incoming.message.span().first(incoming.landed).subspan(sizeof header);
  if (header.kind == wire::MessageHeader::notice) pass_notice_on();
  if (header.kind < wire::MessageHeader::reply) {
    return origin.executor.apply(header, {body, is_whole}, send_queue_);
  }
  if (is_whole) take_reply(rank, header, body);
  return is_whole;
}

void MpiAmTransport::take_reply(int rank, const wire::MessageHeader& header,
                                std::span<const std::byte> body) {
  PeerSendState* const peer = targets_.find(rank);
  if (peer == nullptr) return;
  for (Sent& sent : peer->sent) {
    sent.is_acked = true;
    if (sent.id != header.batch_id) continue;
    const std::size_t expected = sent.local ? sent.local->batch.reply_bytes : 0;
    const auto text = body.last(std::min<std::size_t>(header.text_bytes, body.size()));
    const bool has_data = body.size() - text.size() >= expected;
    if (has_data && sent.local) {
      std::vector<std::uint64_t> holes((body.size() - text.size() - expected) /
                                       sizeof(std::uint64_t));
      const auto room = std::as_writable_bytes(std::span(holes));
      std::ranges::copy(body.subspan(expected, room.size()), room.begin());
      sent.local->batch.deliver(body.data(), holes);
    }
    if (sent.sender && (header.kind != wire::MessageHeader::reply || !has_data)) {
      sent.sender->note(rank, {reinterpret_cast<const char*>(text.data()), text.size()});
    }
    break;
  }
  retire_acked(rank);
}

}  // namespace transom::detail
