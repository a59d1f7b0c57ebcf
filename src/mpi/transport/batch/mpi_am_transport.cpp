#include "mpi/transport/batch/mpi_am_transport.hpp"

#include <algorithm>

namespace transom::detail {

Batch MpiAmTransport::new_batch() {
  const std::scoped_lock lock(mutex_);
  return empty_batch();
}

bool MpiAmTransport::send(int rank, Batch&& batch, bool wants_ack) {
  const std::scoped_lock lock(mutex_);
  send_locked(rank, std::move(batch), wants_ack);
  return sent_.congestion(rank) == Congestion::none;
}

/// The batch and its rendezvous messages start under one lock, so they match in the same order.
void MpiAmTransport::send_locked(int rank, Batch&& batch, bool wants_ack) {
  const std::deque<Sent>* const earlier = sent_.to(rank);
  const std::size_t unacked_before = earlier != nullptr ? earlier->back().unacked_weight : 0;
  Sent& sent = sent_.add(rank, batch);

  // Asking at half the limit keeps a steady stream from ever stopping.
  sent.requests_ack = wants_ack || batch.reply_bytes > 0 || !batch.local_buffers.empty() ||
                      unacked_before + sent.weight >= most_to_one_rank / 2;
  sent.unacked_weight = sent.requests_ack ? 0 : unacked_before + sent.weight;

  const wire::MessageHeader header{
      sent.requests_ack ? wire::MessageHeader::batch_with_ack : wire::MessageHeader::batch, 0,
      batch.id};
  std::memcpy(batch.message.data(), &header, sizeof header);
  send_queue_.send(std::move(batch.message), {team_.comm(), rank, batch_tag});
  batch.remote_buffers.clear();  // the area is quiet before it reuses a block
  if (batch.rendezvous.empty() && batch.deliveries.empty()) return;

  sent.local = std::make_unique<LocalCompletion>(LocalCompletion{std::move(batch)});
  RequestSet& requests = sent.local->rendezvous;
  for (const auto& [memory, incoming] : sent.local->batch.rendezvous) {
    incoming ? requests.receive(memory, {team_.comm(), rank, rendezvous_get_tag})
             : requests.send(memory, {team_.comm(), rank, rendezvous_put_tag});
  }
}

void MpiAmTransport::ping(int rank) {
  const std::scoped_lock lock(mutex_);
  send_locked(rank, empty_batch(), true);
}

HandlerId MpiAmTransport::add_handler(Handler handler) {
  const std::scoped_lock lock(mutex_);
  handlers_.push_back(std::move(handler));
  return static_cast<HandlerId>(handlers_.size() - 1);
}

void MpiAmTransport::call(int rank, HandlerId handler, std::span<const std::byte> payload) {
  const std::scoped_lock lock(mutex_);
  call_from_handler(rank, handler, payload);
}

void MpiAmTransport::call_from_handler(int rank, HandlerId handler,
                                       std::span<const std::byte> payload) {
  Batch batch = empty_batch();
  batch.call(handler, payload);
  send_locked(rank, std::move(batch), true);
}

bool MpiAmTransport::is_accessing(const Window& window) {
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
  retire_complete(rank);
  if (stage == Stage::local_side_free) {
    return sent_.all_through(rank, batch_id, [](Sent& one) {
      if (!one.local) return true;
      if (!one.local->rendezvous.are_complete()) return false;
      if (one.local->batch.reply_bytes > 0 && !one.is_acked) return false;
      one.local.reset();
      return true;
    });
  }

  std::deque<Sent>* const sent = sent_.to(rank);
  if (sent == nullptr) return true;
  const auto batch = std::ranges::find(*sent, batch_id, &Sent::id);
  if (batch == sent->end()) return true;
  if (std::none_of(batch, sent->end(), std::mem_fn(&Sent::requests_ack)))
    send_locked(rank, empty_batch(), true);
  return false;
}

BatchesByRank MpiAmTransport::request_acks() {
  BatchesByRank newest = sent_.newest();
  for (auto& [rank, batch_id] : newest) {
    if (!sent_.to(rank)->back().requests_ack) send_locked(rank, empty_batch(), true);
    batch_id = sent_.to(rank)->back().id;
  }
  return newest;
}

bool MpiAmTransport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (!team_.may_enter_mpi()) return sent_.empty();
  for (const auto& [rank, batch_id] : request_acks()) retire_complete(rank);
  return sent_.empty();
}

void MpiAmTransport::finish() {
  team_.wait_to_the_end("the last replies to be sent", [this] {
    const std::scoped_lock lock(mutex_);
    return send_queue_.reap();
  });
}

ProgressResult MpiAmTransport::progress(unsigned polls) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_polled;
  require_working_mpi();  // a reply might be for memory that has been freed
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return ProgressResult::nothing;
  send_queue_.reap();
  const bool received = receive(polls);
  origins_.erase_if([this](int rank, PeerRecvState& origin) { return advance(rank, origin); });
  return received ? ProgressResult::something : ProgressResult::nothing;
}

/// This probes instead of posting a receive, as a sender that leaves MPI halfway through a message
/// must not hold up the other senders' messages.
bool MpiAmTransport::receive(unsigned polls) {
  std::optional<ProbedMessage> matched;
  for (; !matched && polls > 0; --polls) matched = match({team_.comm(), MPI_ANY_SOURCE, batch_tag});
  if (!matched) return false;
  const int rank = matched->source;
  PeerRecvState& origin = origins_.find_or_add(rank, team_, pool_, handlers_, rank);
  const std::size_t size = matched->bytes;
  if (origin.messages.empty() || !origin.messages.back().continues) {
    if (spare_messages_.empty()) spare_messages_.emplace_back();
    origin.messages.splice(origin.messages.end(), spare_messages_);
    origin.messages.back().received_bytes = 0;
    ByteBuffer& message = origin.messages.back().message = send_queue_.spare();
    message.extend(size == fragment_bytes ? largest_fragmented : size);  // so that it never moves
    message.truncate(0);
  }
  IncomingMessage& incoming = origin.messages.back();
  incoming.continues = size == fragment_bytes;
  incoming.fragments.receive({incoming.message.extend(size), size}, *matched);
  return true;
}

/// Returns whether all that origin's messages are finished.
bool MpiAmTransport::advance(int rank, PeerRecvState& origin) {
  while (!origin.messages.empty()) {
    if (!process(rank, origin, origin.messages.front())) return false;
    send_queue_.recycle(std::move(origin.messages.front().message));
    spare_messages_.clear();
    spare_messages_.splice(spare_messages_.end(), origin.messages, origin.messages.begin());
  }
  return origin.executor.is_idle();
}

/// Works on as much of a message as has been received. Returns whether it is finished.
bool MpiAmTransport::process(int rank, PeerRecvState& origin, IncomingMessage& incoming) {
  const bool is_delivered = incoming.fragments.are_complete();
  if (is_delivered) incoming.received_bytes = incoming.message.size();
  const bool is_whole = is_delivered && !incoming.continues;
  wire::MessageHeader header{};
  if (incoming.received_bytes < sizeof header) return is_whole;
  std::memcpy(&header, incoming.message.data(), sizeof header);
  const auto body = incoming.message.span().first(incoming.received_bytes).subspan(sizeof header);

  if (header.kind < wire::MessageHeader::reply) {
    return origin.executor.apply(header, {body, is_whole}, send_queue_);
  }
  if (is_whole) handle_reply(rank, header, body);
  return is_whole;
}

void MpiAmTransport::handle_reply(int rank, const wire::MessageHeader& header,
                                  std::span<const std::byte> body) {
  std::deque<Sent>* const unfinished = sent_.to(rank);
  if (unfinished == nullptr) return;
  for (Sent& sent : *unfinished) {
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
  retire_complete(rank);
}

}  // namespace transom::detail
