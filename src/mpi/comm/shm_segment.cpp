#include "mpi/comm/shm_segment.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/node_memory.hpp"
#include "mpi/runtime/quirks.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <atomic>

namespace transom::detail {
namespace {

std::atomic<std::size_t> windows_held = 0;

bool is_alone_on_node(const Team& team) {
  return team.spans_nodes() && team.node_ranks().size() == 1;
}

}  // namespace

WindowQuota::WindowQuota() {
  if (windows_held.fetch_add(1) < limit) return;
  --windows_held;
  throw OutOfMemory(concat("this process already holds ", limit,
                           " MPI windows, and some MPIs crash with more. Close the areas that are "
                           "no longer needed, or take more buffers from fewer areas"));
}

WindowQuota::~WindowQuota() { --windows_held; }

ShmSegment::ShmSegment(const Team& team, const SegmentRequest& size) : Segment(team) {
  all_or_none(team, [&] { quota_.emplace(); });

  // MPI aligns a base to 8 bytes at best, so there is slack to align it here. All sizes are whole
  // pages: with others, MPICH 4.0 sends puts to the wrong address.
  const std::size_t alignment = std::max(size.alignment, page_size());
  const std::size_t bytes = grant(team, size);
  // A rank that is alone on one of several nodes has no use for the memory of this window.
  const std::size_t from_mpi = is_alone_on_node(team) ? 0 : bytes;
  std::byte* base = nullptr;
  try {
    win_ = make_window(team, team.node(), "MPI_Win_allocate_shared", [&](MPI_Win* win) {
      return MPI_Win_allocate_shared(static_cast<MPI_Aint>(from_mpi + alignment), 1, MPI_INFO_NULL,
                                     team.node(), &base, win);
    });
  } catch (const MpiError& error) {  // which every rank has
    if (quirks::Library::running().family != quirks::Family::open_mpi) throw;
    throw MpiError(concat(without_prefix(error.what()),
                          ". Open MPI needs its sm component for that: if --mca osc or "
                          "OMPI_MCA_osc is set, add sm to it, as in --mca osc sm,ucx"));
  }

  const std::size_t padding = align_up(address_of(base), alignment) - address_of(base);
  extents_ = gather_on_node(team, Extent{padding, bytes});

  all_or_none(team, [&] {
    make_own(team, {base + padding, from_mpi}, alignment);
    if (size.prepare) size.prepare(own_);
    commit(own_);
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      MPI_Aint share_size = 0;
      int unit = 0;
      std::byte* share = nullptr;
      TRANSOM_MPI(MPI_Win_shared_query, win_.get(), static_cast<int>(i), &share_size, &unit,
                  &share);
      bases_[i] = address_of(share) + extents_[i].padding;
    }
    bases_[team.node_rank()] = address_of(own_.data());
  });
}

ShmSegment::~ShmSegment() = default;

void ShmSegment::discard(std::span<std::byte> range) const noexcept { discard_pages(range); }

void ShmSegment::make_own(const Team& team, std::span<std::byte> by_mpi, std::size_t alignment) {
  if (team.size() == 1) overlay_.emplace(by_mpi);  // MPI gives one rank private memory
  const auto pages = is_alone_on_node(team) ? OwnPages::allocate(extents_[0].bytes, alignment)
                                            : OwnPages::mirror(by_mpi, alignment);
  own_ = pages ? pages->memory() : by_mpi;
  keep_alive_ = pages;
}

}  // namespace transom::detail
