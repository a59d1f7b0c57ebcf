#include "mpi/transport/batch/mpi_am_transport.hpp"

#include <algorithm>
#include <functional>

namespace transom::detail {

Batch Messenger::open_batch(std::shared_ptr<Refusal> sender) {
  const std::scoped_lock lock(mutex_);
  Batch batch(++last_id_, outgoing_.spare());
  batch.sender = std::move(sender);
  return batch;
}

bool Messenger::send(int rank, Batch&& batch, bool prompt) {
  const std::scoped_lock lock(mutex_);
  Link& link = links_.find_or_add(rank);
  post(rank, link, std::move(batch),
       prompt ? wire::Envelope::batch_to_answer : wire::Envelope::batch);
  return link.weight <= link_limit && weight_ <= total_limit;
}

void Messenger::await_room(int rank) {
  bool is_swamped = false;
  await_service(rank, [&] {
    const std::scoped_lock lock(mutex_);
    retire_answered(rank);
    is_swamped = weight_ > total_limit;
    const Link* const link = links_.find(rank);
    return is_swamped || link == nullptr || link->weight <= link_limit;
  });
  if (is_swamped) complete_all();
}

/// The batch and its bulk messages start under one lock, so they are matched in the same order.
void Messenger::post(int rank, Link& link, Batch&& batch, wire::Envelope::Kind kind) {
  const std::size_t weight = weight_on_the_way(batch);
  link.unasked_weight += weight;
  // Asking at half the limit keeps a steady stream from ever stopping.
  const bool asks = kind != wire::Envelope::batch || batch.answer_bytes > 0 ||
                    !batch.local_buffers.empty() || link.unasked_weight >= link_limit / 2;
  if (asks) link.unasked_weight = 0;
  link.weight += weight;
  weight_ += weight;

  if (asks && kind == wire::Envelope::batch) kind = wire::Envelope::batch_to_answer;
  const wire::Envelope envelope{kind, 0, batch.id};
  std::memcpy(batch.message.data(), &envelope, sizeof envelope);
  outgoing_.send(std::move(batch.message), team_, rank);
  Sent& sent = link.sent.emplace_back(Sent{batch.id, std::move(batch.sender), weight, asks});
  batch.far_buffers.clear();  // the area settles before it reuses a block
  if (batch.bulks.empty() && batch.deliveries.empty()) return;

  sent.local = std::make_unique<LocalEnd>(LocalEnd{std::move(batch)});
  for (const Batch::Bulk& bulk : sent.local->batch.bulks) {
    bulk.incoming ? sent.local->bulks.receive(bulk.memory, team_, rank, bulk_get_tag)
                  : sent.local->bulks.send(bulk.memory, team_, rank, bulk_put_tag);
  }
}

void Messenger::post_empty(int rank, wire::Envelope::Kind kind) {
  post(rank, links_.find_or_add(rank), {++last_id_, outgoing_.spare()}, kind);
}

void Messenger::ask(int rank, Link& link) {
  if (!link.sent.back().asks) post_empty(rank, wire::Envelope::batch_to_answer);
}

void Messenger::ping(int rank) {
  const std::scoped_lock lock(mutex_);
  post_empty(rank, wire::Envelope::batch_to_answer);
}

void Messenger::spread_notice() {
  const std::scoped_lock lock(mutex_);
  pass_notice_on();
}

void Messenger::pass_notice_on() {
  if (is_silent_ || has_heard_notice_within(Patience::until_notice / 2)) return;
  last_notice_ = std::chrono::steady_clock::now();
  for (std::int64_t stride = 1; stride < team_.size(); stride *= 2) {
    post_empty(static_cast<int>((team_.rank() + stride) % team_.size()), wire::Envelope::notice);
  }
}

bool Messenger::has_heard_notice_within(std::chrono::nanoseconds time) const noexcept {
  const auto last = last_notice_.load();
  return last != decltype(last)() && std::chrono::steady_clock::now() - last < time;
}

void Messenger::fall_silent() {
  {
    const std::scoped_lock lock(mutex_);
    is_silent_ = true;
  }
  complete_all();
}

bool Messenger::is_at_work_on(const Window& window) {
  const std::scoped_lock lock(mutex_);
  bool is_moving = false;
  origins_.for_each([&](int /*rank*/, Origin& origin) {
    if (origin.applier.is_moving(window) && team_.may_enter_mpi()) {
      static_cast<void>(origin.applier.is_idle());
    }
    is_moving = is_moving || origin.applier.is_moving(window);
  });
  return is_moving;
}

bool Messenger::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  retire_answered(rank);
  Link* const link = links_.find(rank);
  if (link == nullptr) return true;
  std::deque<Sent>& sent = link->sent;
  const auto batch = std::ranges::find(sent, batch_id, &Sent::id);
  if (batch == sent.end()) return true;

  if (stage == Stage::complete) {
    if (std::none_of(batch, sent.end(), std::mem_fn(&Sent::asks))) ask(rank, *link);
    return false;
  }
  return std::all_of(sent.begin(), batch + 1, [sender = batch->sender.get()](Sent& one) {
    if (one.sender.get() != sender || !one.local) return true;
    if (!one.local->bulks.are_complete() || (one.local->batch.answer_bytes > 0 && !one.answered))
      return false;
    one.local.reset();
    return true;
  });
}

BatchCarrier::BatchesByRank Messenger::hasten_all() {
  const std::scoped_lock lock(mutex_);
  BatchesByRank newest;
  links_.for_each([&](int rank, Link& link) {
    ask(rank, link);
    newest.emplace_back(rank, link.sent.back().id);
  });
  return newest;
}

bool Messenger::is_settled() {
  const std::scoped_lock lock(mutex_);
  if (links_.empty()) return true;
  if (!team_.may_enter_mpi()) return false;
  links_.for_each([&](int rank, Link& link) { ask(rank, link); });
  retire_answered(links_.any_rank());
  return links_.empty();
}

std::size_t Messenger::count_unfinished(int rank) {
  const std::scoped_lock lock(mutex_);
  const Link* const link = links_.find(rank);
  return link != nullptr ? link->sent.size() : 0;
}

void Messenger::finish() {
  team_.wait_to_the_end("the last answers to leave", [this] {
    const std::scoped_lock lock(mutex_);
    return outgoing_.reap();
  });
}

void Messenger::retire_answered(int rank) {
  Link* const found = links_.find(rank);
  if (found == nullptr) return;
  Link& link = *found;
  while (!link.sent.empty() && link.sent.front().is_complete()) {
    link.weight -= link.sent.front().weight;
    weight_ -= link.sent.front().weight;
    link.sent.pop_front();
  }
  if (link.sent.empty()) links_.erase(rank);
}

Served Messenger::serve(unsigned polls) {
  if (!team_.may_enter_mpi()) return Served::not_here;
  require_working_mpi();  // an answer might be for memory that has gone
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Served::nothing;
  outgoing_.reap();
  const bool received = receive(polls);
  origins_.erase_if([this](int rank, Origin& origin) { return advance(rank, origin); });
  return received ? Served::something : Served::nothing;
}

/// A probe, and not a posted receive: a sender that leaves MPI halfway through a message must not
/// hold up the other senders' messages.
bool Messenger::receive(unsigned polls) {
  std::optional<Matched> matched;
  for (; !matched && polls > 0; --polls) matched = match(team_.comm(), MPI_ANY_SOURCE, batch_tag);
  if (!matched) return false;
  const int rank = matched->source;
  Origin& origin = origins_.find_or_add(rank, team_, pool_, rank);
  const std::size_t size = matched->bytes;
  if (origin.arrivals.empty() || !origin.arrivals.back().continues) {
    if (spent_arrivals_.empty()) spent_arrivals_.emplace_back();
    origin.arrivals.splice(origin.arrivals.end(), spent_arrivals_);
    origin.arrivals.back().landed = 0;
    Bytes& message = origin.arrivals.back().message = outgoing_.spare();
    message.extend(size == fragment_bytes ? largest_fragmented : size);  // so that it never moves
    message.truncate(0);
  }
  Arrival& arrival = origin.arrivals.back();
  arrival.continues = size == fragment_bytes;
  arrival.fragments.receive({arrival.message.extend(size), size}, *matched);
  return true;
}

/// Returns whether nothing of that origin's is left.
bool Messenger::advance(int rank, Origin& origin) {
  while (!origin.arrivals.empty()) {
    if (!take(rank, origin, origin.arrivals.front())) return false;
    outgoing_.recycle(std::move(origin.arrivals.front().message));
    spent_arrivals_.clear();
    spent_arrivals_.splice(spent_arrivals_.end(), origin.arrivals, origin.arrivals.begin());
  }
  return origin.applier.is_idle();
}

/// Works on as much of a message as has landed. Returns whether that was all of it.
bool Messenger::take(int rank, Origin& origin, Arrival& arrival) {
  const bool has_landed = arrival.fragments.are_complete();
  if (has_landed) arrival.landed = arrival.message.size();
  const bool is_whole = has_landed && !arrival.continues;
  wire::Envelope envelope{};
  if (arrival.landed < sizeof envelope) return is_whole;
  std::memcpy(&envelope, arrival.message.data(), sizeof envelope);
  const auto body = arrival.message.span().first(arrival.landed).subspan(sizeof envelope);
  if (envelope.kind == wire::Envelope::notice) pass_notice_on();
  if (envelope.kind < wire::Envelope::answer) {
    return origin.applier.apply(envelope, {body, is_whole}, outgoing_);
  }
  if (is_whole) take_answer(rank, envelope, body);
  return is_whole;
}

void Messenger::take_answer(int rank, const wire::Envelope& envelope,
                            std::span<const std::byte> body) {
  Link* const link = links_.find(rank);
  if (link == nullptr) return;
  for (Sent& sent : link->sent) {
    sent.answered = true;
    if (sent.id != envelope.batch_id) continue;
    const std::size_t expected = sent.local ? sent.local->batch.answer_bytes : 0;
    const auto text = body.last(std::min<std::size_t>(envelope.text_bytes, body.size()));
    const bool has_data = body.size() - text.size() >= expected;
    if (has_data && sent.local) {
      std::vector<std::uint64_t> holes((body.size() - text.size() - expected) /
                                       sizeof(std::uint64_t));
      const auto room = std::as_writable_bytes(std::span(holes));
      std::ranges::copy(body.subspan(expected, room.size()), room.begin());
      sent.local->batch.deliver(body.data(), holes);
    }
    if (sent.sender && (envelope.kind != wire::Envelope::answer || !has_data)) {
      sent.sender->note(rank, {reinterpret_cast<const char*>(text.data()), text.size()});
    }
    break;
  }
  retire_answered(rank);
}

}  // namespace transom::detail
