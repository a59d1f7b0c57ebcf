#include "cuda/transport/staging/origin_endpoint.hpp"

#include "core/util/text.hpp"

namespace transom::detail::gpu {
namespace {

constexpr const char* completing = "completing a staged request";
constexpr std::size_t chunks_in_ring = 8;
constexpr auto leave_empty = [](std::byte* /*place*/) {};

}  // namespace

OriginEndpoint::OriginEndpoint(StagingPool& pool, int rank, std::uint32_t id)
    : pool_(pool),
      rank_(rank),
      id_(id),
      out_(pool, {rank, id, Flow::forth}),
      in_(pool, {rank, id, Flow::back}) {}

template <class Done>
void OriginEndpoint::wait_until(Done&& done) {
  pool_.env.wait_until(
      PollMode::mpi,
      [&] {
        const std::scoped_lock lock(pool_.mutex);
        advance();
        pool_.env.errors.check();
        return done();
      },
      [&] { return describe_wait(); });
}

std::string OriginEndpoint::describe_wait() const {
  return concat("its stream, or for rank ", rank_, " to serve its staged requests");
}

template <class Fill>
SequenceNumber OriginEndpoint::send(StreamContext& queue, const SendPipeline::Size& size,
                                    const Command& command, Fill&& fill) {
  SequenceNumber sequence = 0;
  wait_until([&] {
    collect(queue);  // or the target could be waiting for room for a reply
    if (!out_.try_send(queue, size, command, fill)) return false;
    sequence = out_.sent();
    const bool copies = command.action == Command::put || command.action == Command::get;
    if (copies && command.side.buffer.space == RemoteBufferId::host_window) to_host_ = sequence;
    return true;
  });
  return sequence;
}

SequenceNumber OriginEndpoint::put(StreamContext& queue, const Copy& copy,
                                   const std::optional<SignalKey>& signal) {
  const std::size_t total = copy.plan.bytes();
  std::size_t left = total;
  SequenceNumber sequence = 0;
  copy.plan.for_each_piece(pool_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    left -= piece.bytes();
    const Command command{Command::put, RemoteLayout::of(copy.remote, piece, destination),
                          left == 0 ? signal : std::nullopt};
    sequence = send(queue, {piece.bytes(), total}, command, [&](std::byte* place) {
      queue.copy(piece.with_packed(destination, place), {pool_.memory_type, copy.local});
    });
  });
  return sequence;
}

void OriginEndpoint::notify(StreamContext& queue, const SignalKey& signal) {
  send(queue, {0, 0}, {.signal = signal}, leave_empty);
}

void OriginEndpoint::get(StreamContext& queue, const Copy& copy) {
  copy.plan.for_each_piece(pool_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    send(queue, {0, 0}, {Command::get, RemoteLayout::of(copy.remote, piece, source)},
         [&](std::byte* /*place*/) {
           replies_.push_back({piece, copy.local});
         });
  });
  await_replies(queue);
}

void OriginEndpoint::flush_in_stream(StreamContext& queue) {
  if (is_drained()) return;
  send(queue, {0, 0}, {Command::echo}, [&](std::byte* /*place*/) {
    replies_.push_back({CopyPlan(0, 0, 0, 1), MemoryType::device});
  });
  await_replies(queue);
}

void OriginEndpoint::collect(StreamContext& queue) {
  while (const RecvPipeline::Chunk* const chunk = in_.front(queue)) {
    const Reply& reply = replies_.front();
    queue.copy(reply.plan.with_packed(source, chunk->memory.data()),
               {reply.local, pool_.memory_type});
    in_.pop(queue);
    replies_.pop_front();
  }
}

void OriginEndpoint::await_replies(StreamContext& queue) {
  wait_until([&] {
    collect(queue);
    if (replies_.empty()) followed_ = out_.sent();
    return replies_.empty();
  });
}

bool OriginEndpoint::is_drained() {
  const std::scoped_lock lock(pool_.mutex);
  return std::max(followed_, landed_) == out_.sent();
}

bool OriginEndpoint::has_left() {
  const std::scoped_lock lock(pool_.mutex);
  return out_.chunk_queue().started() == out_.sent();
}

bool OriginEndpoint::is_delivered(SequenceNumber sequence) {
  const std::scoped_lock lock(pool_.mutex);
  if (landed_ >= sequence) return true;
  pool_.env.team.require_mpi(completing);
  // The target remembers only the latest query.
  if (queried_ <= landed_ || sequence < queried_) {
    queried_ = sequence;
    pool_.control.send(rank_, {.kind = ControlMessage::query, .endpoint = id_, .number = sequence});
  }
  return false;
}

SequenceNumber OriginEndpoint::latest() {
  const std::scoped_lock lock(pool_.mutex);
  return out_.sent();
}

bool OriginEndpoint::test(int /*rank*/, SequenceNumber sequence) {
  return pool_.env.guard([&] {
    pool_.env.team.progress();
    const bool is_complete = is_delivered(sequence);
    pool_.env.errors.check();
    return is_complete;
  });
}

void OriginEndpoint::wait(int /*rank*/, SequenceNumber sequence) {
  DeviceEnv& env = pool_.env;
  env.guard([&] {
    env.wait_until(
        PollMode::mpi, [&] { return is_delivered(sequence); }, [&] { return describe_wait(); });
  });
}

void OriginEndpoint::wait_source(int /*rank*/, SequenceNumber sequence) {
  pool_.env.guard([&] {
    pool_.env.team.require_mpi(completing);
    wait_until([&] { return out_.has_passed(sequence); });
  });
}

void OriginEndpoint::take(const ControlMessage& message) {
  if (message.kind == ControlMessage::chunk) in_.expect(message);
  if (message.kind == ControlMessage::credit) out_.take_credit(message.number);
  if (message.kind == ControlMessage::receipt) landed_ = std::max(landed_, message.number);
}

void OriginEndpoint::release() noexcept {
  is_acquired_ = false;
  inherited_ = out_.sent();
}

SequenceNumber OriginEndpoint::latest_of(Scope scope) const noexcept {
  return scope == Scope::all               ? out_.sent()
         : scope == Scope::to_host_buffers ? to_host_
                                           : inherited_;
}

bool OriginEndpoint::advance() {
  const bool has_sent = out_.advance();
  return in_.advance() || has_sent;
}

}  // namespace transom::detail::gpu
