#include "mpi/comm/segment.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <array>

namespace transom::detail {

std::size_t grant(const Team& team, const SegmentRequest& size) {
  const std::size_t page = page_size();
  const std::size_t alignment = std::max(size.alignment, page);
  const std::size_t needed = align_up(std::max(size.needed, page), page);
  const std::size_t extra = std::max(size.wanted, needed) - needed;

  // In pages, so that the sums cannot overflow.
  std::array<std::uint64_t, 2> on_node{(needed + alignment) / page, extra / page};
  allreduce(team, team.node(), on_node, MPI_SUM);
  const std::uint64_t pages_needed = on_node[0];
  const std::uint64_t pages_extra = on_node[1];

  constexpr std::uint64_t whole = 1U << 16U;
  std::array<std::uint64_t, 1> fraction{whole};
  all_or_none(team, [&] {
    const MemoryLimit room = memory_limit_for_window(team.node_ranks().size());
    if (pages_needed > room.bytes / page) {
      throw OutOfMemory(concat("cannot allocate ",
                               bytes_text(std::min(pages_needed, SIZE_MAX / page) * page),
                               " on host ", host_name(), ": ", room.limit));
    }
    const std::uint64_t pages_spare = (room.bytes / page - pages_needed) / 2;
    if (pages_spare < pages_extra) fraction[0] = whole * pages_spare / pages_extra;
  });
  allreduce(team, team.comm(), fraction, MPI_MIN);
  const std::size_t block = align_up(needed, alignment);
  return needed + extra / block * fraction[0] / whole * block;
}

}  // namespace transom::detail
