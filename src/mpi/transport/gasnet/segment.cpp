#include "mpi/transport/gasnet/segment.hpp"

#include "core/memory/range_allocator.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

#include <mutex>

namespace transom::detail::gasnet {
namespace {

/// All areas of the process share it. Never destroyed, as an area may outlive `main`.
struct SegmentAllocator {
  std::mutex mutex;
  RangeAllocator free{conduit::own_segment().size()};
};

SegmentAllocator& allocator() {
  static auto* const instance = new SegmentAllocator;
  return *instance;
}

void start_once(const Team& team) {
  if (!allreduce_max(team, AnyRank(!conduit::has_started(), team.rank()))) return;
  all_or_none(team, [&] {
    if (team.spans_job()) return;
    throw InvalidArgument(
        "GASNet starts once, for the whole job, but the first area on the gasnet route has only "
        "some of its ranks. Build one on MPI_COMM_WORLD first");
  });
  all_or_none(team, conduit::start);
}

}  // namespace

GasnetSegment::Range::Range(std::size_t bytes, std::size_t alignment) {
  const std::size_t page = page_size();  // which is all that the segment is aligned to
  const std::size_t slack = std::max(alignment, page) - page;
  const std::scoped_lock lock(allocator().mutex);
  const std::optional<std::size_t> offset = allocator().free.find(bytes + slack, page);
  if (!offset) return;
  offset_ = *offset;
  taken_ = bytes + slack;
  allocator().free.take(offset_, taken_);
  const std::uintptr_t first = address_of(conduit::own_segment().data()) + offset_;
  memory_ = {to_pointer(align_up(first, slack + page)), bytes};
}

GasnetSegment::Range::~Range() {
  const std::scoped_lock lock(allocator().mutex);
  if (taken_ != 0) allocator().free.release(offset_, taken_);
}

GasnetSegment::GasnetSegment(const Team& team, const SegmentRequest& size)
    : Segment(team), team_(team), extents_(static_cast<std::size_t>(team.size())) {
  start_once(team);
  reserve(size);
  const Extent own{{conduit::own_process(), address_of(own_.data())}, own_.size()};
  run_collective(team, [&](MPI_Request* request) {
    TRANSOM_MPI(MPI_Iallgather, &own, sizeof own, MPI_BYTE, extents_.data(), sizeof own, MPI_BYTE,
                team.comm(), request);
  });
  all_or_none(team, [&] {
    if (size.prepare) size.prepare(own_);
    commit(own_);
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      bases_[i] = conduit::mapped(extents_[static_cast<std::size_t>(team.node_ranks()[i])].base);
    }
  });
}

/// If any rank has no room for all that is granted, all take only what they need.
void GasnetSegment::reserve(const SegmentRequest& size) {
  take_range(grant(team_, size), size.alignment);
  if (!allreduce_max(team_, AnyRank(own_.empty(), team_.rank()))) return;
  const std::size_t needed = align_up(std::max<std::size_t>(size.needed, 1), page_size());
  take_range(needed, size.alignment);
  all_or_none(team_, [&] {
    if (!own_.empty()) return;
    throw OutOfMemory(concat("cannot allocate ", bytes_text(needed), " in GASNet's segment of ",
                             bytes_text(conduit::own_segment().size()),
                             ", which all areas share. Raise GASNET_MAX_SEGSIZE, as in 8GB/P"));
  });
}

void GasnetSegment::take_range(std::size_t bytes, std::size_t alignment) {
  keep_alive_.reset();
  const auto range = std::make_shared<Range>(bytes, alignment);
  own_ = range->memory();
  keep_alive_ = range;
}

std::span<std::byte> GasnetSegment::share(std::size_t node_rank) const noexcept {
  const auto rank = static_cast<std::size_t>(team_.node_ranks()[node_rank]);
  return {to_pointer(bases_[node_rank]), extents_[rank].bytes};
}

std::optional<Address> GasnetSegment::base_for(int rank, std::size_t offset,
                                               std::size_t bytes) const noexcept {
  const Extent& extent = extents_[static_cast<std::size_t>(rank)];
  if (offset > extent.bytes || bytes > extent.bytes - offset) return std::nullopt;
  return extent.base;
}

}  // namespace transom::detail::gasnet
