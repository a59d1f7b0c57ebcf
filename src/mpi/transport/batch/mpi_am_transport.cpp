#include "mpi/transport/batch/mpi_am_transport.hpp"

#include <algorithm>
#include <new>

namespace transom::detail {
namespace {

/// Asking at half the limit keeps a steady stream from ever stopping.
constexpr std::size_t weight_between_acks = most_to_one_rank / 2;

}  // namespace

MpiAmTransport::MpiAmTransport(const Team& team, const WindowPool& pool)
    : AmTransport(team), pool_(pool), messages_(team.comm(), {batch_tag, large_batch_tag}, *this) {}

Batch MpiAmTransport::new_batch(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return empty_batch(bytes);
}

[[gnu::always_inline]] inline std::uint64_t MpiAmTransport::start_message(int rank, Header header,
                                                                          const Acks& acks,
                                                                          Outgoing& outgoing) {
  // A copy of the whole would wait for all earlier stores, as its fields have just been written.
  new (outgoing.message.data()) Header{.kind = header.kind,
                                       .wants_ack = header.wants_ack,
                                       .was_revoked = header.was_revoked,
                                       .text_bytes = header.text_bytes,
                                       .acked = acks.given};
  return messages_.send(rank, outgoing);
}

/// Sends a batch. Its target is waiting, so the caller keeps the books afterwards.
[[gnu::always_inline]] inline MpiAmTransport::Departure MpiAmTransport::depart(int rank,
                                                                               Header header,
                                                                               std::size_t weight,
                                                                               Outgoing& outgoing) {
  Acks& acks = acks_.find_or_add(rank);
  const std::size_t unasked = weight + (acks.received < acks.due ? acks.unasked_weight : 0);
  header.wants_ack = header.wants_ack || unasked >= weight_between_acks;
  acks.due = start_message(rank, header, acks, outgoing);
  acks.unasked_weight = header.wants_ack ? 0 : unasked;
  return {acks.due, header.wants_ack, acks.received};
}

MpiAmTransport::Sent& MpiAmTransport::keep(int rank, Sent&& sent, const Departure& departure) {
  sent.sequence = departure.sequence;
  sent.wants_ack = departure.wants_ack;
  Sent& kept = sent_.add(rank, std::move(sent));
  if (sent_.to(rank)->front().sequence <= departure.acked) retire_complete(rank);
  return kept;
}

/// Its id is `last_id_`.
[[gnu::always_inline]] inline MpiAmTransport::Departure MpiAmTransport::start_signalled(
    Header::Kind kind, int rank, const SignalledPut& put,
    const std::shared_ptr<RemoteErrorSlot>& sender) {
  Outgoing& outgoing = signalled_;
  outgoing.message.truncate(0);
  const std::size_t bytes = sizeof(Header) + put.size();
  const std::size_t weight = bytes + SentBatch::message_weight;
  put.write(outgoing.message.extend(bytes) + sizeof(Header));
  const Departure departure = depart(rank, {.kind = kind}, weight, outgoing);
  if (!is_complete(outgoing.request)) messages_.release(std::exchange(outgoing, {}));

  // A stream of them shares one entry, until it has to ask for an ack.
  const std::uint64_t id = ++last_id_;
  std::list<Sent>* const earlier = sent_.to(rank);
  Sent* const last = earlier != nullptr ? &earlier->back() : nullptr;
  if (last == nullptr || last->id + 1 != id || last->sender != sender || last->wants_ack ||
      last->local || last->sequence <= departure.acked || departure.wants_ack) {
    keep(rank, {id, bytes, sender}, departure);
  } else {
    last->sequence = departure.sequence;
    sent_.join_newest(rank, weight);
  }
  return departure;
}

/// The batch and its rendezvous messages start under one lock, so they match in the same order.
[[gnu::always_inline]] inline MpiAmTransport::Departure MpiAmTransport::start_batch(
    Header::Kind kind, int rank, Batch& batch, bool wants_ack, Outgoing& outgoing) {
  Sent sent(batch);
  wants_ack = wants_ack || !batch.deliveries.empty() || !batch.local_buffers.empty();
  outgoing.message = std::move(batch.message);
  const Departure departure =
      depart(rank, {.kind = kind, .wants_ack = wants_ack}, sent.weight, outgoing);
  Sent& kept = keep(rank, std::move(sent), departure);
  batch.remote_buffers.clear();  // the area is quiet before it reuses a block
  if (!batch.rendezvous.empty() || !batch.deliveries.empty()) {
    kept.local = std::make_shared<LocalCompletion>(LocalCompletion{std::move(batch)});
    kept.local->start_rendezvous(team_, rank);
  }
  return departure;
}

void MpiAmTransport::LocalCompletion::start_rendezvous(const Team& team, int rank) {
  for (const auto& [memory, incoming] : batch.rendezvous) {
    incoming ? rendezvous.receive(memory, {team.comm(), rank, rendezvous_get_tag})
             : rendezvous.send(memory.subspan(wire::head_of(memory.size())),
                               {team.comm(), rank, rendezvous_put_tag});
  }
}

void MpiAmTransport::send_batch(int rank, Batch&& batch, bool wants_ack) {
  Outgoing outgoing;
  start_batch(Header::batch, rank, batch, wants_ack, outgoing);
  messages_.release(std::move(outgoing));
}

bool MpiAmTransport::send(int rank, Batch&& batch, bool wants_ack) {
  const std::scoped_lock lock(mutex_);
  send_batch(rank, std::move(batch), wants_ack);
  return sent_.congestion(rank) == Congestion::none;
}

AmTransport::Started MpiAmTransport::send_signalled(
    int rank, const SignalledPut& put, const std::shared_ptr<RemoteErrorSlot>& sender) {
  const std::scoped_lock lock(mutex_);
  start_signalled(Header::batch, rank, put, sender);
  return {last_id_, sent_.congestion(rank) == Congestion::none};
}

std::optional<MpiAmTransport::Receipt> MpiAmTransport::send_revocable(
    int rank, const SignalledPut& put, const std::shared_ptr<RemoteErrorSlot>& sender) {
  const std::scoped_lock lock(mutex_);
  if (sent_.congestion(rank) != Congestion::none) return std::nullopt;
  const Departure departure = start_signalled(Header::revocable_batch, rank, put, sender);
  return Receipt{last_id_, departure.sequence, departure.acked};
}

std::optional<MpiAmTransport::Receipt> MpiAmTransport::send_revocable(int rank, Batch& batch,
                                                                      bool wants_ack,
                                                                      Revocable& sent) {
  const std::scoped_lock lock(mutex_);
  if (sent_.congestion(rank) != Congestion::none) return std::nullopt;
  if (batch.message.capacity() > 2 * batch.message.size() + kib) {  // as it will be kept
    const bool is_short = batch.message.size() <= SpareBuffers::largest_short / 2;
    ByteBuffer fitted = is_short ? messages_.spare(batch.message.size()) : ByteBuffer();
    std::ranges::copy(batch.message.span(), fitted.extend(batch.message.size()));
    messages_.release({std::exchange(batch.message, std::move(fitted))});
  }
  sent.id = batch.id;
  sent.sender = batch.sender;
  const bool has_gets = batch.has_results();
  const Departure departure =
      start_batch(Header::revocable_batch, rank, batch, wants_ack, sent.outgoing);
  if (has_gets) {
    const auto& local = sent_.to(rank)->back().local;
    sent.gets = {local, &local->batch};
  }
  sent.sequence = departure.sequence;
  return Receipt{sent.id, departure.sequence, departure.acked};
}

void MpiAmTransport::release(Outgoing outgoing) {
  const std::scoped_lock lock(mutex_);
  messages_.release(std::move(outgoing));
}

void MpiAmTransport::set_claims(ClaimWindow& claims) {
  const std::scoped_lock lock(mutex_);
  claims_ = &claims;
}

void MpiAmTransport::ping(int rank) {
  const std::scoped_lock lock(mutex_);
  send_ping(rank);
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
  send_batch(rank, std::move(batch), true);
}

void MpiAmTransport::post(int rank, HandlerId handler, std::span<const std::byte> payload,
                          bool awaits_earlier) {
  const std::scoped_lock lock(mutex_);
  const std::list<Sent>* const earlier = awaits_earlier ? sent_.to(rank) : nullptr;
  if (earlier != nullptr && !earlier->back().wants_ack)
    return call_from_handler(rank, handler, payload);
  send_call(make_call(rank, handler, payload));
}

void MpiAmTransport::post_deferred(int rank, HandlerId handler,
                                   std::span<const std::byte> payload) {
  const std::scoped_lock lock(mutex_);
  deferred_ = make_call(rank, handler, payload);
}

void MpiAmTransport::send_deferred() {
  const std::scoped_lock lock(mutex_);
  if (deferred_) send_call(*std::exchange(deferred_, std::nullopt));
}

MpiAmTransport::PostedCall MpiAmTransport::make_call(int rank, HandlerId handler,
                                                     std::span<const std::byte> payload) {
  Batch batch = empty_batch();
  batch.call(handler, payload);
  return {rank, std::move(batch.message)};
}

void MpiAmTransport::send_call(PostedCall call) {
  Outgoing outgoing{std::move(call.message)};
  start_message(call.rank, {.kind = Header::posted_call}, acks_.find_or_add(call.rank), outgoing);
  messages_.release(std::move(outgoing));
}

bool MpiAmTransport::is_accessing(const Window& window) {
  const std::scoped_lock lock(mutex_);
  bool is_moving = false;
  executors_.for_each([&](int /*origin*/, BatchExecutor& executor) {
    if (executor.is_moving(window) && team_.may_enter_mpi()) static_cast<void>(executor.is_idle());
    is_moving = is_moving || executor.is_moving(window);
  });
  return is_moving;
}

bool MpiAmTransport::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  retire_complete(rank);
  if (stage == Stage::complete) {
    std::list<Sent>* const sent = sent_.to(rank);
    if (sent == nullptr) return true;
    const auto batch = find_batch(*sent, batch_id);
    if (batch == sent->end()) return true;
    const std::uint64_t joined_later = batch->id - batch_id;
    if (batch == sent->begin() && joined_later != 0 &&
        batch->sequence - joined_later <= acks_.find(rank)->received) {
      return true;
    }
    if (std::none_of(batch, sent->end(), std::mem_fn(&Sent::wants_ack))) send_ping(rank);
    return false;
  }
  const std::uint64_t acked = acks_.find_or_add(rank).received;
  return sent_.all_through(rank, batch_id, [&](Sent& one) {
    if (!one.local) return true;
    if (!one.local->rendezvous.are_complete()) return false;
    if (!one.local->batch.deliveries.empty() && one.sequence > acked) return false;
    one.local.reset();
    return true;
  });
}

void MpiAmTransport::ask_all_for_acks() {
  const std::scoped_lock lock(mutex_);
  static_cast<void>(request_acks());
}

BatchesByRank MpiAmTransport::request_acks_but(int spared) {
  for (const auto& [rank, batch_id] : sent_.newest()) retire_complete(rank);
  BatchesByRank newest = sent_.newest();
  std::erase_if(newest, [&](const auto& one) { return one.first == spared; });
  for (auto& [rank, batch_id] : newest) {
    if (!sent_.to(rank)->back().wants_ack) send_ping(rank);
    batch_id = sent_.to(rank)->back().id;
  }
  return newest;
}

void MpiAmTransport::retire_complete(int rank) {
  const Acks* const acks = acks_.find(rank);
  sent_.retire(rank, [&](Sent& one) {
    return one.sequence <= acks->received && (!one.local || one.local->rendezvous.are_complete());
  });
}

std::optional<std::uint64_t> MpiAmTransport::complete_all_but(int rank) {
  std::unique_lock lock(mutex_);
  if (sent_.empty()) return std::nullopt;
  const auto brings_results = [](const Sent& one) {
    return one.local && one.local->batch.has_results();
  };
  const std::list<Sent>* const sent = sent_.to(rank);
  const bool is_spared = sent != nullptr && std::ranges::none_of(*sent, brings_results);
  const auto last = is_spared ? std::optional(sent->back().id) : std::nullopt;
  const BatchesByRank newest = request_acks_but(is_spared ? rank : MPI_PROC_NULL);
  lock.unlock();
  for (const auto& [target, batch_id] : newest) await(Stage::complete, target, batch_id);
  return last;
}

MpiAmTransport::Backlog MpiAmTransport::backlog(int rank) {
  const std::scoped_lock lock(mutex_);
  retire_complete(rank);
  return {acks_.find_or_add(rank).received, sent_.congestion(rank)};
}

bool MpiAmTransport::is_quiet() {
  const std::scoped_lock lock(mutex_);
  if (!team_.may_enter_mpi()) return sent_.empty();
  return request_acks().empty();
}

void MpiAmTransport::finish() {
  team_.wait_to_the_end("the last replies to be sent", [this] {
    const std::scoped_lock lock(mutex_);
    return messages_.reap();
  });
}

ProgressResult MpiAmTransport::progress(unsigned polls) {
  if (!team_.may_enter_mpi()) return ProgressResult::not_polled;
  require_working_mpi();  // a reply might be for memory that has been freed
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return ProgressResult::nothing;
  executors_.erase_if([this](int origin, BatchExecutor& executor) {
    return !executor.has_started() && executor.is_idle() && origin != latest_origin_;
  });
  return messages_.progress(polls) ? ProgressResult::something : ProgressResult::nothing;
}

bool MpiAmTransport::deliver(int source, std::span<const std::byte> message) {
  Header header{};
  std::memcpy(&header, message.data(), sizeof header);
  const auto body = message.subspan(sizeof header);
  Acks& acks = acks_.find_or_add(source);
  acks.received = header.acked;
  if (header.kind != Header::reply) return execute(source, header, body, acks);
  handle_reply(source, header, body);
  retire_complete(source);
  return true;
}

/// A revocable batch is claimed only when nothing can make it wait. If it has been revoked, it is
/// acked as an empty one.
[[gnu::always_inline]] inline bool MpiAmTransport::execute(int origin, const Header& header,
                                                           std::span<const std::byte> records,
                                                           Acks& acks) {
  BatchExecutor& executor = executors_.find_or_add(origin, team_, pool_, handlers_, origin);
  latest_origin_ = origin;
  const std::uint64_t sequence = header.frame.sequence;
  const bool is_revocable = header.kind == Header::revocable_batch;
  if (is_revocable && !executor.is_idle()) return false;
  const bool is_claimed = is_revocable && claims_->claim(origin, sequence);
  if (is_revocable && !is_claimed) records = {};

  if (header.wants_ack && !executor.has_started())
    executor.reply_in(messages_.spare(quirks::most_eager_bytes));
  if (!executor.apply(records)) return false;
  if (!executor.is_moving()) acks.given = sequence;
  bool has_refused = false;
  if (executor.has_reply()) {
    BatchExecutor::Reply reply = executor.take_reply();
    has_refused = reply.text_bytes != 0;
    send_reply(origin, std::move(reply), is_revocable && !is_claimed, acks);
  }
  if (is_claimed) claims_->release(origin, sequence, has_refused);
  return true;
}

void MpiAmTransport::send_reply(int origin, BatchExecutor::Reply reply, bool was_revoked,
                                const Acks& acks) {
  Outgoing outgoing{std::move(reply.message)};
  if (deferred_ && deferred_->rank == origin && outgoing.message.size() == sizeof(Header)) {
    send_call(*std::exchange(deferred_, std::nullopt));
  } else {
    start_message(
        origin, {.kind = Header::reply, .was_revoked = was_revoked, .text_bytes = reply.text_bytes},
        acks, outgoing);
  }
  messages_.release(std::move(outgoing));
}

void MpiAmTransport::handle_reply(int rank, const Header& header, std::span<const std::byte> body) {
  std::list<Sent>* const unfinished = sent_.to(rank);
  if (unfinished == nullptr || header.was_revoked) return;
  const auto sent = std::ranges::find_if(
      *unfinished, [&](const Sent& one) { return one.sequence >= header.acked; });
  if (sent == unfinished->end() || (sent->sequence != header.acked && sent->joined == 0)) return;
  if (body.empty() && !sent->local) return;
  const std::size_t expected = sent->local ? sent->local->batch.deliveries.bytes() : 0;
  const auto text = body.last(std::min<std::size_t>(header.text_bytes, body.size()));
  const bool has_data = body.size() - text.size() >= expected;
  if (has_data && sent->local) {
    std::vector<std::uint64_t> holes((body.size() - text.size() - expected) /
                                     sizeof(std::uint64_t));
    const auto room = std::as_writable_bytes(std::span(holes));
    std::ranges::copy(body.subspan(expected, room.size()), room.begin());
    sent->local->batch.deliveries.deliver(body.data(), holes);
  }
  if (sent->sender && (!text.empty() || !has_data)) {
    sent->sender->note(rank, {reinterpret_cast<const char*>(text.data()), text.size()});
  }
}

}  // namespace transom::detail
