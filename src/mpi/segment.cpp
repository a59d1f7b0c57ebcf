#include "mpi/segment.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "mpi/node_memory.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <atomic>

namespace transom::detail {
namespace {

std::atomic<std::size_t> permits_taken = 0;

}  // namespace

WindowPermit::WindowPermit() {
  if (permits_taken.fetch_add(1) < limit) return;
  --permits_taken;
  throw OutOfMemory(concat("this process already holds ", limit,
                           " MPI windows, and some MPIs crash with more. Close the areas that are "
                           "no longer needed, or take more buffers from fewer areas"));
}

WindowPermit::~WindowPermit() { --permits_taken; }

Segment::Segment(const Team& team, const ShareSize& size) : Shares(team) {
  team.together([&] { permit_.emplace(); });

  // MPI aligns a base to 8 bytes at best, so there is slack to align it here. All sizes are whole
  // pages: with others, MPICH 4.0 sends puts to the wrong address.
  const std::size_t alignment = std::max(size.alignment, page_size());
  const std::size_t bytes = grant(team, size);
  std::byte* base = nullptr;
  win_ = make_window(team, team.node(), "MPI_Win_allocate_shared", [&](MPI_Win* win) {
    return MPI_Win_allocate_shared(static_cast<MPI_Aint>(bytes + alignment), 1, MPI_INFO_NULL,
                                   team.node(), &base, win);
  });

  const std::size_t padding = align_up(address_of(base), alignment) - address_of(base);
  own_ = {base + padding, bytes};
  extents_ = team.gather_on_node(Extent{padding, bytes});

  team.together([&] {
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
  });
}

}  // namespace transom::detail
