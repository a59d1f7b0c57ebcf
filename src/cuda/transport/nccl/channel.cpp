#include "cuda/transport/nccl/channel.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/area/device_area_impl.hpp"

#include <algorithm>

namespace transom::detail::gpu::nccl {
namespace {

/// So that kernels can use their widest words.
constexpr std::size_t packing_alignment = 16;

constexpr Residences on_device{Residence::device, Residence::device};

std::size_t padded(std::size_t bytes) { return align_up(bytes, packing_alignment); }

}  // namespace

std::byte* Convoy::Box::take(std::size_t bytes, Queue& queue) {
  if (bytes > room_.capacity() - used_) {
    queue.await(queue.mark());  // as allocating would, but serving, and noticing a failure
    static_cast<void>(room_.reserve(std::max(bytes, 2 * room_.capacity())));
    used_ = 0;
  }
  return room_.reserve(bytes) + std::exchange(used_, used_ + bytes);
}

Request Convoy::copy(const Copy& copy, Pins&& pins) {
  if (may_hold(copy)) return hold(copy, std::move(pins));
  if (copy.signal != nullptr) release(copy.rank);
  return StreamChannel::copy(copy, std::move(pins));
}

bool Convoy::may_hold(const Copy& copy) const {
  return copy.far == destination && copy.signal == nullptr &&
         copy.rank != works_.site.team.rank() && copy.buffer->domain->on_device &&
         copy.ends[source] == Residence::device && !copy.plan.start(destination).indices &&
         weight_ + sizeof(Held) + padded(copy.plan.bytes()) <= most_held_;
}

Request Convoy::hold(const Copy& copy, Pins&& pins) {
  const auto& buffer = static_cast<const DeviceAllocation&>(*copy.buffer);
  FarSide side = FarSide::of({FarBuffer::device_block, buffer.block_slot}, copy.plan, destination);
  if (!copy.staged) {
    side.offset -= buffer.block->mapped[works_.site.team.neighbour_index(copy.rank).value()];
  }
  const std::size_t bytes = padded(copy.plan.bytes());
  const std::byte* const room = outbox_.take(bytes, queue_);
  queue_.begin_request(std::move(pins));
  queue_.copy(copy.plan.with_packed(destination, room), on_device);
  const Ticket ticket = queue_.end_request();

  far_buffers_.add(&buffer);
  weight_ += sizeof(Held) + bytes;
  held_[copy.rank].push_back({copy.plan.with_packed(source, room), copy.staged, side, ticket});
  return request(copy.rank, ticket);
}

void Convoy::push() {
  if (works_.site.health.has_failed()) return;
  while (!held_.empty()) release(held_.begin()->first);
}

void Convoy::push_aside() {
  if (!held_.empty()) queue_.aside([this] { push(); });
}

void Convoy::signal(const Tally& tally, int rank) {
  release(rank);
  StreamChannel::signal(tally, rank);
}

void Convoy::release(int rank) {
  const auto found = held_.find(rank);
  if (found == held_.end()) return;
  const auto is_staged = [](const Held& put) { return put.staged.has_value(); };
  if (std::ranges::any_of(found->second, is_staged)) works_.site.team.require_mpi(staging);
  // The staged ones last, as they follow the stream, and so one request covers all.
  std::vector<Held> puts = std::move(held_.extract(found).mapped());
  std::stable_partition(puts.begin(), puts.end(), std::not_fn(is_staged));
  Request done;
  for (const Held& put : puts) {
    done = StreamChannel::copy({put.plan, destination, rank, nullptr, put.staged, on_device}, {});
  }
  record(rank, puts, done);
  forget_if_empty();
}

void Convoy::record(int rank, const std::vector<Held>& puts, const Request& done) {
  std::unique_lock lock(mutex_);
  departures_.push_back({rank, std::ranges::min(puts, {}, &Held::ticket).ticket,
                         std::ranges::max(puts, {}, &Held::ticket).ticket, done});
  if (departures_.size() <= most_departures_) return;
  lock.unlock();  // as a test serves; and no other thread writes
  std::vector<Departure> unfinished = departures_;
  std::erase_if(unfinished, [](const Departure& one) { return one.done.test(); });
  lock.lock();
  departures_ = std::move(unfinished);
  most_departures_ = 2 * departures_.size() + 64;
}

/// Later work on the stream follows all that reads the outbox.
void Convoy::forget_if_empty() {
  if (!held_.empty()) return;
  outbox_.clear();
  far_buffers_.clear();
  weight_ = 0;
}

/// Its engine has pushed, unless it went on the wrong thread or the area has failed.
void Convoy::dismiss() {
  if (!held_.empty()) {
    works_.site.health.fail_here(
        concat("a stream engine went with puts that need MPI, but ", thread_rule));
  }
  held_.clear();
  forget_if_empty();
  StreamChannel::dismiss();
  const std::scoped_lock lock(mutex_);
  inherited_ = queue_.timeline().latest();
}

Request Convoy::completion_of(int rank, Ticket ticket) {
  std::unique_lock lock(mutex_);
  const bool is_engines_own = ticket > inherited_;
  lock.unlock();
  works_.site.guard([&] {
    if (is_engines_own && held_.contains(rank) && held_.at(rank).front().ticket <= ticket) {
      queue_.aside([&] { release(rank); });
    }
  });
  lock.lock();
  const auto departure = std::ranges::find_if(departures_, [&](const Departure& one) {
    return one.rank == rank && one.first <= ticket && ticket <= one.last;
  });
  return departure != departures_.end() ? departure->done : Request();
}

bool Convoy::test(int rank, Ticket ticket) { return completion_of(rank, ticket).test(); }

void Convoy::wait(int rank, Ticket ticket) { completion_of(rank, ticket).wait(); }

void Convoy::fence() {
  Site& site = works_.site;
  site.team.require_mpi("a stream fence on the nccl route");
  ferry_.take_turn("a stream fence", [&] {
    meet_for_fence(Meeting::at_once);
    messages_.clear();
    const Letters<Item> arrivals = swap_letters(site.team, list_sends());
    site.guard([&] {
      ship(arrivals);
      ferry_.enqueue_barrier(queue_);  // after which all ranks have unpacked
      const Ticket end = queue_.mark();
      for (const auto& [rank, puts] : std::exchange(held_, {}))
        record(rank, puts, queue_.request(rank, end));
      forget_if_empty();
    });
  });
}

Letters<Convoy::Item> Convoy::list_sends() {
  Letters<Item> manifests;
  for (const auto& [rank, puts] : held_) {
    const std::byte* end = nullptr;
    for (const Held& put : puts) {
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
void Convoy::ship(const Letters<Item>& arrivals) {
  inbox_.clear();
  std::vector<CopyPlan> unpackings;
  for (const auto& [rank, items] : arrivals) {
    const auto base_of = [&, origin = rank](const Item& item) {
      const Block* const block = works_.blocks.find(item.side.buffer.id);
      if (!item.side.lies_in(block)) throw_gone(origin, "device memory");
      return block->piece.address;
    };
    for (auto first = items.begin(); first != items.end();) {
      const auto last = std::find_if_not(first + 1, items.end(), std::mem_fn(&Item::continues));
      const std::span<const Item> joined(std::exchange(first, last), last);
      if (const FarSide& side = joined[0].side; joined.size() == 1 && side.dimension_count == 0) {
        messages_.receives.push_back(
            {rank, {to_pointer(base_of(joined[0]) + side.offset), side.run}});
        continue;
      }
      std::size_t bytes = 0;
      for (const Item& item : joined) bytes = padded(bytes) + item.side.bytes();
      std::byte* packed = inbox_.take(padded(bytes), queue_);
      messages_.receives.push_back({rank, {packed, bytes}});
      for (const Item& item : joined) {
        unpackings.push_back(item.side.plan(destination, base_of(item), packed));
        packed += padded(item.side.bytes());
      }
    }
  }
  ferry_.exchange(queue_, messages_);
  for (const CopyPlan& plan : unpackings) queue_.copy(plan, on_device);
}

}  // namespace transom::detail::gpu::nccl
