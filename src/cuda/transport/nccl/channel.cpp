#include "cuda/transport/nccl/channel.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <algorithm>

namespace transom::detail::gpu::nccl {
namespace {

/// This lets the kernels use their widest words.
constexpr std::size_t packing_alignment = 16;

constexpr MemoryTypes on_device{MemoryType::device, MemoryType::device};

std::size_t padded(std::size_t bytes) { return align_up(bytes, packing_alignment); }

}  // namespace

std::byte* NcclChannel::DeviceArena::take(std::size_t bytes, StreamContext& stream) {
  if (bytes > memory_.capacity() - used_) {
    stream.synchronize();  // allocating would block too, but without progress
    static_cast<void>(memory_.reserve(std::max(bytes, 2 * memory_.capacity())));
    used_ = 0;
  }
  return memory_.reserve(bytes) + std::exchange(used_, used_ + bytes);
}

Request NcclChannel::copy(const Copy& copy, BufferRefs&& refs) {
  if (may_defer(copy)) return defer(copy, std::move(refs));
  if (copy.signal != nullptr) submit_to(copy.rank);
  return StreamChannel::copy(copy, std::move(refs));
}

bool NcclChannel::may_defer(const Copy& copy) const {
  return copy.remote == destination && copy.signal == nullptr && copy.operation.is_replace() &&
         copy.rank != context_.env.team.rank() && copy.buffer->area_base->on_device &&
         copy.types[source] == MemoryType::device && !copy.plan.start(destination).indices &&
         deferred_bytes_ + sizeof(DeferredPut) + padded(copy.plan.bytes()) <= most_deferred_;
}

Request NcclChannel::defer(const Copy& copy, BufferRefs&& refs) {
  const auto& buffer = static_cast<const DeviceAllocation&>(*copy.buffer);
  RemoteLayout layout = RemoteLayout::of(RemoteBufferId::of(buffer), copy.plan, destination);
  if (!copy.staged) {
    layout.offset -= buffer.block->base_on(context_.env.team, copy.rank).value();
  }
  const std::size_t bytes = padded(copy.plan.bytes());
  const std::byte* const packed = outbox_.take(bytes, stream_);
  stream_.begin_request(std::move(refs));
  stream_.copy(copy.plan.with_packed(destination, packed), on_device);
  const SequenceNumber sequence = stream_.end_request();

  remote_buffers_.add(&buffer);
  deferred_bytes_ += sizeof(DeferredPut) + bytes;
  deferred_[copy.rank].push_back(
      {copy.plan.with_packed(source, packed), copy.staged, layout, sequence});
  return request(copy.rank, sequence);
}

void NcclChannel::submit_pending() {
  if (context_.env.errors.has_failed()) return;
  while (!deferred_.empty()) submit_to(deferred_.begin()->first);
}

void NcclChannel::submit_pending_aside() {
  if (!deferred_.empty()) stream_.on_side_stream([this] { submit_pending(); });
}

void NcclChannel::signal(const SignalState& signal_state, int rank) {
  submit_to(rank);
  StreamChannel::signal(signal_state, rank);
}

void NcclChannel::submit_to(int rank) {
  const auto found = deferred_.find(rank);
  if (found == deferred_.end()) return;
  const auto is_staged = [](const DeferredPut& put) { return put.staged.has_value(); };
  if (std::ranges::any_of(found->second, is_staged)) context_.env.team.require_mpi(staged_request);
  // The staged puts go last: they are ordered after the stream, so the last request covers all.
  std::vector<DeferredPut> puts = std::move(deferred_.extract(found).mapped());
  std::stable_partition(puts.begin(), puts.end(), std::not_fn(is_staged));
  Request done;
  for (const DeferredPut& put : puts) {
    done = StreamChannel::copy({put.plan, destination, rank, nullptr, put.staged, on_device}, {});
  }
  note_sent(rank, puts, done);
  reset_if_empty();
}

void NcclChannel::note_sent(int rank, const std::vector<DeferredPut>& puts, const Request& done) {
  std::unique_lock lock(mutex_);
  sent_ranges_.push_back({rank, std::ranges::min(puts, {}, &DeferredPut::sequence).sequence,
                          std::ranges::max(puts, {}, &DeferredPut::sequence).sequence, done});
  if (sent_ranges_.size() <= most_sent_ranges_) return;
  lock.unlock();  // because `test` makes progress; no other thread writes the list
  std::vector<SentRange> unfinished = sent_ranges_;
  std::erase_if(unfinished, [](const SentRange& one) { return one.done.test(); });
  lock.lock();
  sent_ranges_ = std::move(unfinished);
  most_sent_ranges_ = 2 * sent_ranges_.size() + 64;
}

/// Reusing the outbox is safe, as the stream's later work follows everything that reads it.
void NcclChannel::reset_if_empty() {
  if (!deferred_.empty()) return;
  outbox_.clear();
  remote_buffers_.clear();
  deferred_bytes_ = 0;
}

/// Puts remain only if the engine was destroyed on the wrong thread, or the area has failed.
void NcclChannel::release() {
  if (!deferred_.empty()) {
    context_.env.errors.fail_here(
        concat("a stream engine went with puts that need MPI, but ", thread_rule));
  }
  deferred_.clear();
  reset_if_empty();
  StreamChannel::release();
  const std::scoped_lock lock(mutex_);
  inherited_ = stream_.events().latest();
}

Request NcclChannel::completion_of(int rank, SequenceNumber sequence) {
  std::unique_lock lock(mutex_);
  const bool is_engines_own = sequence > inherited_;
  lock.unlock();
  context_.env.guard([&] {
    if (is_engines_own && deferred_.contains(rank) &&
        deferred_.at(rank).front().sequence <= sequence) {
      stream_.on_side_stream([&] { submit_to(rank); });
    }
  });
  lock.lock();
  const auto sent_range = std::ranges::find_if(sent_ranges_, [&](const SentRange& one) {
    return one.rank == rank && one.first <= sequence && sequence <= one.last;
  });
  return sent_range != sent_ranges_.end() ? sent_range->done : Request();
}

bool NcclChannel::test(int rank, SequenceNumber sequence) {
  return completion_of(rank, sequence).test();
}

void NcclChannel::wait(int rank, SequenceNumber sequence) { completion_of(rank, sequence).wait(); }

void NcclChannel::check_capture() const {
  stream_.forbid_capture("the nccl route needs the host for each fence. Leave the route unset");
}

void NcclChannel::fence() {
  DeviceEnv& env = context_.env;
  env.team.require_mpi("a stream fence on the nccl route");
  transport_.run_exclusively("a stream fence", [&] {
    barrier_for_fence(BarrierTime::at_once);
    messages_.clear();
    const EntriesByRank<PutDescriptor> arrivals = sparse_all_to_all(env.team, list_sends());
    env.guard([&] {
      exchange_puts(arrivals);
      transport_.enqueue_barrier(stream_);  // after which all ranks have unpacked
      const SequenceNumber end = stream_.record();
      for (const auto& [rank, puts] : std::exchange(deferred_, {}))
        note_sent(rank, puts, stream_.request(rank, end));
      reset_if_empty();
    });
  });
}

EntriesByRank<NcclChannel::PutDescriptor> NcclChannel::list_sends() {
  EntriesByRank<PutDescriptor> descriptors;
  for (const auto& [rank, puts] : deferred_) {
    const std::byte* end = nullptr;
    for (const DeferredPut& put : puts) {
      std::byte* const packed = to_pointer(put.plan.start(source).origin);
      const bool continues = end != nullptr && padded(address_of(end)) == address_of(packed) &&
                             !outbox_.begins_block(packed);
      if (!continues) messages_.sends.push_back({rank, {packed, 0}});
      end = packed + put.layout.bytes();
      std::span<std::byte>& message = messages_.sends.back().memory;
      message = {message.data(), static_cast<std::size_t>(end - message.data())};
      descriptors[rank].push_back({put.layout, continues});
    }
  }
  return descriptors;
}

/// A message that is contiguous in its buffer is received in place, and any other in the inbox.
void NcclChannel::exchange_puts(const EntriesByRank<PutDescriptor>& arrivals) {
  inbox_.clear();
  std::vector<CopyPlan> unpackings;
  for (const auto& [rank, puts] : arrivals) {
    for (auto first = puts.begin(); first != puts.end();) {
      const auto last =
          std::find_if_not(first + 1, puts.end(), std::mem_fn(&PutDescriptor::continues));
      const std::span<const PutDescriptor> joined(std::exchange(first, last), last);
      const RemoteLayout& layout = joined[0].layout;
      if (joined.size() == 1 && layout.dimension_count == 0) {
        const std::uintptr_t base = layout.device_base(context_.blocks, rank);
        messages_.receives.push_back({rank, {to_pointer(base + layout.offset), layout.run}});
        continue;
      }
      std::size_t bytes = 0;
      for (const PutDescriptor& put : joined) bytes = padded(bytes) + put.layout.bytes();
      std::byte* packed = inbox_.take(padded(bytes), stream_);
      messages_.receives.push_back({rank, {packed, bytes}});
      for (const PutDescriptor& put : joined) {
        const std::uintptr_t base = put.layout.device_base(context_.blocks, rank);
        unpackings.push_back(put.layout.plan(destination, base, packed));
        packed += padded(put.layout.bytes());
      }
    }
  }
  transport_.exchange(stream_, messages_);
  for (const CopyPlan& plan : unpackings) stream_.copy(plan, on_device);
}

}  // namespace transom::detail::gpu::nccl
