#include "mpi/post/messenger.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <functional>

namespace transom::detail {
namespace {

/// Flow control: the most that may be unanswered by one rank, and by all. Half of the first is when
/// an answer is asked for, so a steady stream never stops.
constexpr std::size_t link_limit = 2 * mib;
constexpr std::size_t total_limit = 16 * mib;

/// What MPI may keep for a message besides its bytes.
constexpr std::size_t message_weight = 4 * kib;

}  // namespace

Batch Messenger::open_batch() {
  const std::scoped_lock lock(mutex_);
  return {++last_id_, outgoing_.spare()};
}

void Messenger::send(int rank, Batch batch, bool prompt) {
  std::unique_lock lock(mutex_);
  post(rank, links_[rank], std::move(batch), prompt);
  const auto has_room = [&] {
    const auto link = links_.find(rank);
    return link == links_.end() || link->second.weight <= link_limit;
  };
  const bool is_swamped = weight_ > total_limit;
  if (!is_swamped && has_room()) return;
  lock.unlock();
  if (is_swamped) return settle();
  team_.wait_until(Awaited::mpi, [&] {
    const std::scoped_lock again(mutex_);
    retire_answered(rank);
    return has_room();
  });
}

/// The batch and its bulk messages start under one lock, so they are matched in the same order.
void Messenger::post(int rank, Link& link, Batch batch, bool asks) {
  const std::size_t weight = batch.weight() + message_weight * (1 + batch.bulks.size());
  link.unasked_weight += weight;
  asks = asks || batch.answer_bytes > 0 || !batch.local_buffers.empty() ||
         link.unasked_weight >= link_limit / 2;
  if (asks) link.unasked_weight = 0;
  link.weight += weight;
  weight_ += weight;

  const wire::Envelope envelope{asks ? wire::Envelope::batch_to_answer : wire::Envelope::batch, 0,
                                batch.id};
  std::memcpy(batch.message.data(), &envelope, sizeof envelope);
  Sent& sent = link.sent.emplace_back(Sent{std::move(batch), weight, asks});
  outgoing_.send(std::move(sent.batch.message), team_, rank);
  for (const Batch::Bulk& bulk : sent.batch.bulks) {
    bulk.incoming ? sent.bulks.receive(bulk.memory, team_, rank, bulk_get_tag)
                  : sent.bulks.send(bulk.memory, team_, rank, bulk_put_tag);
  }
  sent.batch.far_buffers.clear();  // the area settles before it reuses a block
}

void Messenger::ask(int rank, Link& link) {
  if (!link.sent.back().asks) post(rank, link, {++last_id_, outgoing_.spare()}, true);
}

bool Messenger::has_reached(Stage stage, int rank, std::uint64_t batch_id) {
  const std::scoped_lock lock(mutex_);
  retire_answered(rank);
  report_refusal(rank);
  const auto link = links_.find(rank);
  if (link == links_.end()) return true;
  std::deque<Sent>& sent = link->second.sent;
  const auto batch =
      std::ranges::find(sent, batch_id, [](const Sent& one) { return one.batch.id; });
  if (batch == sent.end()) return true;

  if (stage == Stage::complete) {
    if (std::none_of(batch, sent.end(), std::mem_fn(&Sent::asks))) ask(rank, link->second);
    return false;
  }
  return std::all_of(sent.begin(), batch + 1, [sender = batch->batch.sender](Sent& one) {
    if (one.batch.sender != sender) return true;
    if (!one.bulks.are_complete() || (one.batch.answer_bytes > 0 && !one.answered)) return false;
    one.batch.local_buffers.clear();
    return true;
  });
}

void Messenger::await(Stage stage, int rank, std::uint64_t batch_id) {
  team_.wait_until(Awaited::mpi, [&] { return has_reached(stage, rank, batch_id); });
}

void Messenger::settle() {
  std::vector<std::pair<int, std::uint64_t>> latest;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [rank, link] : links_) {
      ask(rank, link);
      latest.emplace_back(rank, link.sent.back().batch.id);
    }
  }
  for (const auto& [rank, batch_id] : latest) await(Stage::complete, rank, batch_id);
}

void Messenger::finish() {
  team_.wait_until(Awaited::mpi, [this] {
    const std::scoped_lock lock(mutex_);
    return outgoing_.reap();
  });
}

void Messenger::retire_answered(int rank) {
  const auto found = links_.find(rank);
  if (found == links_.end()) return;
  Link& link = found->second;
  while (!link.sent.empty() && link.sent.front().answered &&
         link.sent.front().bulks.are_complete()) {
    link.weight -= link.sent.front().weight;
    weight_ -= link.sent.front().weight;
    link.sent.pop_front();
  }
  if (link.sent.empty()) links_.erase(found);
}

void Messenger::report_refusal(int rank) {
  if (refusals_.empty()) return;
  if (const auto refusal = refusals_.extract(rank)) {
    throw Error(concat("rank ", rank, " refused ", refusal.mapped(),
                       ". Was a view used after its buffer was dropped?"));
  }
}

Served Messenger::serve() {
  if (!team_.may_enter_mpi()) return Served::not_here;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Served::nothing;
  outgoing_.reap();
  const bool received = receive();
  for (auto entry = origins_.begin(); entry != origins_.end();) {
    entry = advance(entry->first, entry->second) ? origins_.erase(entry) : std::next(entry);
  }
  return received ? Served::something : Served::nothing;
}

/// A probe, and not a posted receive: a sender that leaves MPI halfway through a message must not
/// hold up the other senders' messages.
bool Messenger::receive() {
  int found = 0;
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Improbe, MPI_ANY_SOURCE, batch_tag, team_.comm(), &found, &matched, &status);
  if (found == 0) return false;
  int bytes = 0;
  TRANSOM_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes);
  Origin& origin =
      origins_.try_emplace(status.MPI_SOURCE, team_, pool_, status.MPI_SOURCE).first->second;
  const auto size = static_cast<std::size_t>(bytes);
  if (origin.arrivals.empty() || !origin.arrivals.back().continues) {
    Bytes& message = origin.arrivals.emplace_back(Arrival{outgoing_.spare()}).message;
    message.extend(size == fragment_bytes ? largest_fragmented : size);  // so that it never moves
    message.truncate(0);
  }
  Arrival& arrival = origin.arrivals.back();
  arrival.continues = size == fragment_bytes;
  arrival.fragments.receive({arrival.message.extend(size), size}, matched);
  return true;
}

/// Returns whether nothing of that origin's is left.
bool Messenger::advance(int rank, Origin& origin) {
  for (; !origin.arrivals.empty(); origin.arrivals.pop_front()) {
    Arrival& arrival = origin.arrivals.front();
    if (arrival.continues || !arrival.fragments.are_complete()) return false;
    wire::Envelope envelope{};
    if (arrival.message.size() < sizeof envelope) continue;
    std::memcpy(&envelope, arrival.message.data(), sizeof envelope);
    const auto body = arrival.message.span().subspan(sizeof envelope);
    if (envelope.kind >= wire::Envelope::answer) {
      take_answer(rank, envelope, body);
    } else if (!origin.applier.apply(envelope, body, outgoing_)) {
      return false;
    }
    outgoing_.recycle(std::move(arrival.message));
  }
  return origin.applier.is_idle();
}

void Messenger::take_answer(int rank, const wire::Envelope& envelope,
                            std::span<const std::byte> body) {
  const auto link = links_.find(rank);
  if (link == links_.end()) return;
  for (Sent& sent : link->second.sent) {
    sent.answered = true;
    if (sent.batch.id != envelope.batch_id) continue;
    if (envelope.kind == wire::Envelope::answer && body.size() == sent.batch.answer_bytes) {
      sent.batch.deliver(body.data());
    } else {
      const auto text = body.last(std::min<std::size_t>(envelope.text_bytes, body.size()));
      refusals_[rank].assign(reinterpret_cast<const char*>(text.data()), text.size());
    }
    break;
  }
  retire_answered(rank);
}

}  // namespace transom::detail
