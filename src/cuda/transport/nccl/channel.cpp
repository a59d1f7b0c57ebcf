#include "cuda/transport/nccl/channel.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/area/device_area_impl.hpp"

#include <algorithm>

namespace transom::detail::gpu::nccl {
namespace {

/// So that kernels can use their widest words.
constexpr std::size_t packing_alignment = 16;

constexpr MemoryTypes on_device{MemoryType::device, MemoryType::device};

std::size_t padded(std::size_t bytes) { return align_up(bytes, packing_alignment); }

}  // namespace

std::byte* NcclChannel::DeviceArena::take(std::size_t bytes, StreamContext& queue) {
  if (bytes > room_.capacity() - used_) {
    queue.await(queue.record());  // as allocating would, but serving, and noticing a failure
    static_cast<void>(room_.reserve(std::max(bytes, 2 * room_.capacity())));
    used_ = 0;
  }
  return room_.reserve(bytes) + std::exchange(used_, used_ + bytes);
}

Request NcclChannel::copy(const Copy& copy, BufferRefs&& refs) {
  if (may_hold(copy)) return hold(copy, std::move(refs));
  if (copy.signal != nullptr) release(copy.rank);
  return StreamChannel::copy(copy, std::move(refs));
}

bool NcclChannel::may_hold(const Copy& copy) const {
  return copy.remote == destination && copy.signal == nullptr &&
         copy.rank != context_.env.team.rank() && copy.buffer->area_base->on_device &&
         copy.ends[source] == MemoryType::device && !copy.plan.start(destination).indices &&
         weight_ + sizeof(DeferredPut) + padded(copy.plan.bytes()) <= most_held_;
}

Request NcclChannel::hold(const Copy& copy, BufferRefs&& refs) {
  const auto& buffer = static_cast<const DeviceAllocation&>(*copy.buffer);
  RemoteLayout side =
      RemoteLayout::of({RemoteBufferId::device_block, buffer.block_slot}, copy.plan, destination);
  if (!copy.staged) {
    side.offset -= buffer.block->mapped[context_.env.team.node_rank_of(copy.rank).value()];
  }
  const std::size_t bytes = padded(copy.plan.bytes());
  const std::byte* const room = outbox_.take(bytes, queue_);
  queue_.begin_request(std::move(refs));
  queue_.copy(copy.plan.with_packed(destination, room), on_device);
  const SequenceNumber sequence = queue_.end_request();

  remote_buffers_.add(&buffer);
  weight_ += sizeof(DeferredPut) + bytes;
  held_[copy.rank].push_back({copy.plan.with_packed(source, room), copy.staged, side, sequence});
  return request(copy.rank, sequence);
}

void NcclChannel::submit_pending() {
  if (context_.env.errors.has_failed()) return;
  while (!held_.empty()) release(held_.begin()->first);
}

void NcclChannel::submit_pending_aside() {
  if (!held_.empty()) queue_.on_side_stream([this] { submit_pending(); });
}

void NcclChannel::signal(const SignalState& signal_state, int rank) {
  release(rank);
  StreamChannel::signal(signal_state, rank);
}

void NcclChannel::release(int rank) {
  const auto found = held_.find(rank);
  if (found == held_.end()) return;
  const auto is_staged = [](const DeferredPut& put) { return put.staged.has_value(); };
  if (std::ranges::any_of(found->second, is_staged)) context_.env.team.require_mpi(staged_request);
  // The staged ones last, as they follow the stream, and so one request covers all.
  std::vector<DeferredPut> puts = std::move(held_.extract(found).mapped());
  std::stable_partition(puts.begin(), puts.end(), std::not_fn(is_staged));
  Request done;
  for (const DeferredPut& put : puts) {
    done = StreamChannel::copy({put.plan, destination, rank, nullptr, put.staged, on_device}, {});
  }
  record(rank, puts, done);
  forget_if_empty();
}

void NcclChannel::record(int rank, const std::vector<DeferredPut>& puts, const Request& done) {
  std::unique_lock lock(mutex_);
  sent_ranges_.push_back({rank, std::ranges::min(puts, {}, &DeferredPut::sequence).sequence,
                          std::ranges::max(puts, {}, &DeferredPut::sequence).sequence, done});
  if (sent_ranges_.size() <= most_sent_ranges_) return;
  lock.unlock();  // as a test serves; and no other thread writes
  std::vector<SentRange> unfinished = sent_ranges_;
  std::erase_if(unfinished, [](const SentRange& one) { return one.done.test(); });
  lock.lock();
  sent_ranges_ = std::move(unfinished);
  most_sent_ranges_ = 2 * sent_ranges_.size() + 64;
}

/// Later work on the stream follows all that reads the outbox.
void NcclChannel::forget_if_empty() {
  if (!held_.empty()) return;
  outbox_.clear();
  remote_buffers_.clear();
  weight_ = 0;
}

/// Its engine has pushed, unless it went on the wrong thread or the area has failed.
void NcclChannel::release() {
  if (!held_.empty()) {
    context_.env.errors.fail_here(
        concat("a stream engine went with puts that need MPI, but ", thread_rule));
  }
  held_.clear();
  forget_if_empty();
  StreamChannel::release();
  const std::scoped_lock lock(mutex_);
  inherited_ = queue_.events().latest();
}

Request NcclChannel::completion_of(int rank, SequenceNumber sequence) {
  std::unique_lock lock(mutex_);
  const bool is_engines_own = sequence > inherited_;
  lock.unlock();
  context_.env.guard([&] {
    if (is_engines_own && held_.contains(rank) && held_.at(rank).front().sequence <= sequence) {
      queue_.on_side_stream([&] { release(rank); });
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

void NcclChannel::fence() {
  DeviceEnv& env = context_.env;
  env.team.require_mpi("a stream fence on the nccl route");
  transport_.take_turn("a stream fence", [&] {
    barrier_for_fence(BarrierTime::at_once);
    messages_.clear();
    const EntriesByRank<PutDescriptor> arrivals = sparse_all_to_all(env.team, list_sends());
    env.guard([&] {
      ship(arrivals);
      transport_.enqueue_barrier(queue_);  // after which all ranks have unpacked
      const SequenceNumber end = queue_.record();
      for (const auto& [rank, puts] : std::exchange(held_, {}))
        record(rank, puts, queue_.request(rank, end));
      forget_if_empty();
    });
  });
}

EntriesByRank<NcclChannel::PutDescriptor> NcclChannel::list_sends() {
  EntriesByRank<PutDescriptor> manifests;
  for (const auto& [rank, puts] : held_) {
    const std::byte* end = nullptr;
    for (const DeferredPut& put : puts) {
      std::byte* const packed = to_pointer(put.plan.start(source).origin);
      const bool continues = end != nullptr && padded(address_of(end)) == address_of(packed) &&
                             !outbox_.begins_block(packed);
      if (!continues) messages_.sends.push_back({rank, {packed, 0}});
      end = packed + put.side.bytes();
      std::span<std::byte>& message = messages_.sends.back().memory;
      message = {message.data(), static_cast<std::size_t>(end - message.data())};
      manifests[rank].push_back({put.side, continues});
    }
  }
  return manifests;
}

/// A message that is one run of its buffer is received in place, and any other in the inbox.
void NcclChannel::ship(const EntriesByRank<PutDescriptor>& arrivals) {
  inbox_.clear();
  std::vector<CopyPlan> unpackings;
  for (const auto& [rank, items] : arrivals) {
    const auto base_of = [&, origin = rank](const PutDescriptor& item) {
      const DeviceBlock* const block = context_.blocks.find(item.side.buffer.id);
      if (!item.side.lies_in(block)) throw_gone(origin, "device memory");
      return block->piece.address;
    };
    for (auto first = items.begin(); first != items.end();) {
      const auto last =
          std::find_if_not(first + 1, items.end(), std::mem_fn(&PutDescriptor::continues));
      const std::span<const PutDescriptor> joined(std::exchange(first, last), last);
      if (const RemoteLayout& side = joined[0].side;
          joined.size() == 1 && side.dimension_count == 0) {
        messages_.receives.push_back(
            {rank, {to_pointer(base_of(joined[0]) + side.offset), side.run}});
        continue;
      }
      std::size_t bytes = 0;
      for (const PutDescriptor& item : joined) bytes = padded(bytes) + item.side.bytes();
      std::byte* packed = inbox_.take(padded(bytes), queue_);
      messages_.receives.push_back({rank, {packed, bytes}});
      for (const PutDescriptor& item : joined) {
        unpackings.push_back(item.side.plan(destination, base_of(item), packed));
        packed += padded(item.side.bytes());
      }
    }
  }
  transport_.exchange(queue_, messages_);
  for (const CopyPlan& plan : unpackings) queue_.copy(plan, on_device);
}

}  // namespace transom::detail::gpu::nccl
