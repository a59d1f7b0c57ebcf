#include "cuda/transport/staging/origin_endpoint.hpp"

#include "core/util/text.hpp"

namespace transom::detail::gpu {
namespace {

constexpr const char* completing = "completing a staged request";
constexpr std::size_t chunks_in_ring = 8;
constexpr auto leave_empty = [](std::byte* /*place*/) {};

}  // namespace

OutboundLane::OutboundLane(Depot& depot, int rank, std::uint32_t id)
    : depot_(depot),
      rank_(rank),
      id_(id),
      out_(depot, {rank, id, Flow::forth}),
      in_(depot, {rank, id, Flow::back}) {}

template <class Done>
void OutboundLane::wait_until(Done&& done) {
  depot_.site.wait_until(
      Awaited::mpi,
      [&] {
        const std::scoped_lock lock(depot_.mutex);
        advance();
        depot_.site.health.check();
        return done();
      },
      [&] { return describe_wait(); });
}

std::string OutboundLane::describe_wait() const {
  return concat("its stream, or for rank ", rank_, " to serve its staged requests");
}

template <class Fill>
Ticket OutboundLane::send(Queue& queue, const Outlet::Size& size, const Task& task, Fill&& fill) {
  Ticket ticket = 0;
  wait_until([&] {
    collect(queue);  // or the target could be waiting for room for a reply
    if (!out_.try_send(queue, size, task, fill)) return false;
    ticket = out_.sent();
    const bool copies = task.action == Task::put || task.action == Task::get;
    if (copies && task.side.buffer.space == FarBuffer::host_window) to_host_ = ticket;
    return true;
  });
  return ticket;
}

Ticket OutboundLane::put(Queue& queue, const Copy& copy, const std::optional<SignalKey>& signal) {
  const std::size_t total = copy.plan.bytes();
  std::size_t left = total;
  Ticket ticket = 0;
  copy.plan.for_each_piece(depot_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    left -= piece.bytes();
    const Task task{Task::put, FarSide::of(copy.far, piece, destination),
                    left == 0 ? signal : std::nullopt};
    ticket = send(queue, {piece.bytes(), total}, task, [&](std::byte* place) {
      queue.copy(piece.with_packed(destination, place), {depot_.residence, copy.near});
    });
  });
  return ticket;
}

void OutboundLane::notify(Queue& queue, const SignalKey& signal) {
  send(queue, {0, 0}, {.signal = signal}, leave_empty);
}

void OutboundLane::get(Queue& queue, const Copy& copy) {
  copy.plan.for_each_piece(depot_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    send(queue, {0, 0}, {Task::get, FarSide::of(copy.far, piece, source)},
         [&](std::byte* /*place*/) {
           replies_.push_back({piece, copy.near});
         });
  });
  await_replies(queue);
}

void OutboundLane::flush_in_stream(Queue& queue) {
  if (is_quiet()) return;
  send(queue, {0, 0}, {Task::echo}, [&](std::byte* /*place*/) {
    replies_.push_back({CopyPlan(0, 0, 0, 1), Residence::device});
  });
  await_replies(queue);
}

void OutboundLane::collect(Queue& queue) {
  while (const Inlet::Chunk* const chunk = in_.front(queue)) {
    const Reply& reply = replies_.front();
    queue.copy(reply.plan.with_packed(source, chunk->memory.data()),
               {reply.near, depot_.residence});
    in_.pop(queue);
    replies_.pop_front();
  }
}

void OutboundLane::await_replies(Queue& queue) {
  wait_until([&] {
    collect(queue);
    if (replies_.empty()) followed_ = out_.sent();
    return replies_.empty();
  });
}

bool OutboundLane::is_quiet() {
  const std::scoped_lock lock(depot_.mutex);
  return std::max(followed_, landed_) == out_.sent();
}

bool OutboundLane::has_left() {
  const std::scoped_lock lock(depot_.mutex);
  return out_.belt().started() == out_.sent();
}

bool OutboundLane::has_landed(Ticket ticket) {
  const std::scoped_lock lock(depot_.mutex);
  if (landed_ >= ticket) return true;
  depot_.site.team.require_mpi(completing);
  // The target remembers only the latest query.
  if (queried_ <= landed_ || ticket < queried_) {
    queried_ = ticket;
    depot_.mail.send(rank_, {.kind = Note::query, .lane = id_, .number = ticket});
  }
  return false;
}

Ticket OutboundLane::latest() {
  const std::scoped_lock lock(depot_.mutex);
  return out_.sent();
}

bool OutboundLane::test(int /*rank*/, Ticket ticket) {
  return depot_.site.guard([&] {
    depot_.site.team.drive();
    const bool is_complete = has_landed(ticket);
    depot_.site.health.check();
    return is_complete;
  });
}

void OutboundLane::wait(int /*rank*/, Ticket ticket) {
  Site& site = depot_.site;
  site.guard([&] {
    site.wait_until(
        Awaited::mpi, [&] { return has_landed(ticket); }, [&] { return describe_wait(); });
  });
}

void OutboundLane::wait_source(int /*rank*/, Ticket ticket) {
  depot_.site.guard([&] {
    depot_.site.team.require_mpi(completing);
    wait_until([&] { return out_.has_passed(ticket); });
  });
}

void OutboundLane::take(const Note& note) {
  if (note.kind == Note::chunk) in_.expect(note);
  if (note.kind == Note::credit) out_.take_credit(note.number);
  if (note.kind == Note::receipt) landed_ = std::max(landed_, note.number);
}

void OutboundLane::dismiss() noexcept {
  is_hired_ = false;
  inherited_ = out_.sent();
}

Ticket OutboundLane::latest_of(Scope scope) const noexcept {
  return scope == Scope::all               ? out_.sent()
         : scope == Scope::to_host_buffers ? to_host_
                                           : inherited_;
}

bool OutboundLane::advance() {
  const bool has_sent = out_.advance();
  return in_.advance() || has_sent;
}

}  // namespace transom::detail::gpu
