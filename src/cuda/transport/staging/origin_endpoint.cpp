#include "cuda/transport/staging/origin_endpoint.hpp"

#include "core/util/text.hpp"

namespace transom::detail::gpu {
namespace {

constexpr const char* completing = "completing a staged request";
constexpr std::size_t chunks_in_ring = 8;

}  // namespace

OriginEndpoint::OriginEndpoint(StagingPool& pool, int rank, std::uint32_t id)
    : pool_(pool),
      rank_(rank),
      out_(pool, {rank, id, Flow::forward}),
      in_(pool, {rank, id, Flow::backward}) {}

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
SequenceNumber OriginEndpoint::send(StreamContext& stream, const SendPipeline::Size& size,
                                    const Command& command, Fill&& fill) {
  SequenceNumber sequence = 0;
  wait_until([&] {
    unpack_replies(stream);  // or the target could be waiting for room for a reply
    if (!out_.try_send(stream, size, command, fill)) return false;
    sequence = out_.sent();
    const bool copies = command.action == Command::put || command.action == Command::get;
    if (copies && command.layout.buffer.space == RemoteBufferId::host_window) to_host_ = sequence;
    return true;
  });
  return sequence;
}

SequenceNumber OriginEndpoint::put(StreamContext& stream, const Copy& copy,
                                   const SignalState* signal) {
  const std::size_t total = copy.plan.bytes();
  std::size_t left = total;
  SequenceNumber sequence = 0;
  copy.plan.for_each_piece(pool_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    left -= piece.bytes();
    Command command{Command::put, RemoteLayout::of(copy.remote, piece, destination),
                    copy.operation};
    if (left == 0 && signal != nullptr) command.signal = signal->key;
    sequence = send(stream, {piece.bytes(), total}, command, [&](std::byte* slot) {
      stream.copy(piece.with_packed(destination, slot), {pool_.memory_type, copy.local});
    });
  });
  return sequence;
}

void OriginEndpoint::notify(StreamContext& stream, const SignalKey& signal) {
  send(stream, {0, 0}, {.signal = signal}, [](std::byte* /*slot*/) {});
}

void OriginEndpoint::get(StreamContext& stream, const Copy& copy) {
  copy.plan.for_each_piece(pool_.largest_ring / chunks_in_ring, [&](const CopyPlan& piece) {
    const Command command{Command::get, RemoteLayout::of(copy.remote, piece, source)};
    send(stream, {0, 0}, command, [&](std::byte*) { replies_.push_back({piece, copy.local}); });
  });
  await_replies(stream);
}

void OriginEndpoint::flush_in_stream(StreamContext& stream) {
  if (is_drained()) return;
  send(stream, {0, 0}, {Command::echo}, [&](std::byte* /*slot*/) {
    replies_.push_back({CopyPlan(0, 0, 0, 1), MemoryType::device});
  });
  await_replies(stream);
}

void OriginEndpoint::unpack_replies(StreamContext& stream) {
  while (const RecvPipeline::Chunk* const chunk = in_.front(stream)) {
    const Reply& reply = replies_.front();
    stream.copy(reply.plan.with_packed(source, chunk->memory.data()),
                {reply.local, pool_.memory_type});
    in_.pop(stream);
    replies_.pop_front();
  }
}

void OriginEndpoint::await_replies(StreamContext& stream) {
  wait_until([&] {
    unpack_replies(stream);
    if (replies_.empty()) followed_ = out_.sent();
    return replies_.empty();
  });
}

bool OriginEndpoint::is_drained() {
  const std::scoped_lock lock(pool_.mutex);
  return std::max(followed_, delivered_) == out_.sent();
}

bool OriginEndpoint::is_posted() {
  const std::scoped_lock lock(pool_.mutex);
  return !has_unposted();
}

bool OriginEndpoint::is_delivered(SequenceNumber sequence) {
  const std::scoped_lock lock(pool_.mutex);
  if (delivered_ >= sequence) return true;
  pool_.env.team.require_mpi(completing);
  // The target remembers only the latest query.
  if (queried_ <= delivered_ || sequence < queried_) {
    queried_ = sequence;
    out_.send({.kind = ControlMessage::query, .number = sequence});
  }
  return false;
}

bool OriginEndpoint::is_all_delivered() {
  std::unique_lock lock(pool_.mutex);
  const SequenceNumber latest = out_.sent();
  lock.unlock();
  return is_delivered(latest);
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

void OriginEndpoint::handle(const ControlMessage& message) {
  if (message.kind == ControlMessage::chunk) in_.expect(message);
  if (message.kind == ControlMessage::credit) out_.take_credit(message.number);
  if (message.kind == ControlMessage::receipt) delivered_ = std::max(delivered_, message.number);
}

bool OriginEndpoint::try_acquire(StreamUser user) noexcept {
  if (std::exchange(is_acquired_, true)) return false;
  user_ = user;
  return true;
}

bool OriginEndpoint::holds_back_plan_of(EngineId engine) const noexcept {
  return user_.is_plan_of(engine) && has_unposted();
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
