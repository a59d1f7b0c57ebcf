#include "cuda/transport/staging/pipeline.hpp"

#include <bit>

namespace transom::detail::gpu {
namespace {

constexpr std::size_t smallest_ring = 64 * kib;

/// Flow control for notes: the most chunks that the other end's host has not taken up.
constexpr std::uint64_t most_uncredited = 256;

/// With gates the hosts can run far ahead of both streams.
constexpr std::uint64_t most_unfinished = 16384;

}  // namespace

PipeEnd::PipeEnd(Depot& depot, const PipeName& name, Belt::Role role)
    : depot_(depot),
      belt_(role, {depot.mail.comm(), name.rank, Mail::tag_of(name.lane, name.flow)},
            depot.new_counts(), depot.site.health),
      name_(name) {
  if (depot.proxy) depot.proxy->add(belt_);
}

bool PipeEnd::advance() {
  if (depot_.site.health.has_failed()) marks_.clear();
  for (; !marks_.empty() && marks_.front().timeline->has_passed(marks_.front().ticket);
       marks_.pop_front()) {
    belt_.counts().ready = marks_.front().number;
  }
  return !(depot_.proxy && depot_.proxy->is_running()) && belt_.advance();
}

bool PipeEnd::follow_mpi(Queue& queue, std::uint64_t number) {
  const bool is_done = belt_.finished() >= number;
  if (is_done || !depot_.may_shut_gates) return is_done;
  depot_.gates->wait(queue.stream(), belt_.counts().done, number);
  return true;
}

void PipeEnd::lead_mpi(Queue& queue, std::uint64_t number) {
  if (depot_.gates) return depot_.gates->write(queue.stream(), belt_.counts().ready, number);
  marks_.push_back({&queue.timeline(), queue.mark(), number});
}

void PipeEnd::push(std::span<std::byte> place, std::uint64_t needs_ready) {
  belt_.push(place, needs_ready);
  if (depot_.proxy) depot_.proxy->wake();
}

void PipeEnd::send(Note note) {
  note.flow = name_.flow;
  note.lane = name_.lane;
  depot_.mail.send(name_.rank, note);
}

std::span<std::byte> Outlet::try_reserve(Queue& queue, const Size& size) {
  const std::size_t bytes = std::max<std::size_t>(size.bytes, 1);  // an empty message means failure
  const std::size_t suitable = std::bit_ceil(std::max(
      {smallest_ring, 4 * bytes, 4 * std::min(size.request_bytes, depot_.largest_ring / 4)}));
  if (suitable > ring_.bytes()) {
    ring_ = depot_.new_ring(suitable);
    asked_at_ = 0;
  }
  depot_.site.health.check();
  if (sent() - credited_ >= most_uncredited || sent() - belt_.finished() >= most_unfinished)
    return {};

  // A send may end only once the other end has room, which it makes by work that it enqueues.
  const Ring::Place place = ring_.next(bytes);
  if (depot_.gates && credited_ < place.predecessor) return {};
  return follow_mpi(queue, place.predecessor) ? place.memory : std::span<std::byte>();
}

void Outlet::commit(Queue& queue, std::span<std::byte> place, const Task& task) {
  const std::uint64_t number = sent() + 1;
  lead_mpi(queue, number);
  ring_.take(place.size(), number);

  // So often that whichever chunk a later one must wait for, credit for it has been asked.
  const bool wants_credit =
      ring_.position() - asked_at_ >= ring_.bytes() / 4 || number % (most_uncredited / 4) == 0;
  if (wants_credit) asked_at_ = ring_.position();
  send({.kind = Note::chunk,
        .wants_credit = wants_credit,
        .number = place.size(),
        .ring_bytes = ring_.bytes(),
        .task = task});
  push(place, number);
}

void Inlet::expect(const Note& note) {
  if (note.ring_bytes != ring_.bytes()) ring_ = depot_.new_ring(note.ring_bytes);
  const Ring::Place place = ring_.next(note.number);
  ring_.take(note.number, belt_.pushed() + 1);
  if (!depot_.site.health.has_failed())
    chunks_.push_back({place.memory, note.task, note.wants_credit});
  push(place.memory, place.predecessor);
}

Inlet::Chunk* Inlet::front(Queue& queue) {
  if (chunks_.empty()) return nullptr;
  is_front_readable_ = is_front_readable_ || follow_mpi(queue, popped_ + 1);
  depot_.site.health.check();  // or it may be one that never came
  return is_front_readable_ ? &chunks_.front() : nullptr;
}

void Inlet::pop(Queue& queue) {
  lead_mpi(queue, ++popped_);
  if (chunks_.front().wants_credit) send({.kind = Note::credit, .number = popped_});
  chunks_.pop_front();
  is_front_readable_ = false;
}

}  // namespace transom::detail::gpu
