#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/patterns/calls.hpp"

#include <transom/area/detail/distribution.hpp>
#include <transom/error.hpp>

namespace transom::detail {
namespace {

/// "{1, -2}".
template <class Integer>
std::string list_text(std::span<Integer> values) {
  std::vector<std::ptrdiff_t> given(values.begin(), values.end());
  return concat("{", join(given), "}");
}

/// Collective.
void require_same_on_all(AreaImpl& area, std::span<const std::size_t> extents,
                         std::span<const int> ranks) {
  const auto require_equal = [](const MinMax& values, const std::string& what) {
    if (values.all_equal()) return;
    throw InvalidArgument(concat("all ranks must give a DistributedArray the same ", what,
                                 ", but one gave ", as_given(values.least()), ", and another ",
                                 as_given(values.most())));
  };
  require_equal(area.begin_collective(calls::distributed_array, MinMax(extents.size())),
                "number of axes");
  CheckedCollectives& collectives = area.context(calls::distributed_array.text()).collectives;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const auto [cells, blocks] = collectives.allreduce_max(
        calls::distributed_array,
        std::array{MinMax(extents[axis]), MinMax(static_cast<std::size_t>(ranks[axis]))});
    require_equal(cells, concat("extent along axis ", axis));
    require_equal(blocks, concat("number of ranks along axis ", axis));
  }
}

/// MPI would abort the job for what this refuses.
void choose_ranks(std::span<int> ranks, int size) {
  int left = size;
  bool divides = true;
  for (const int given : ranks) {
    divides = divides && given >= 0 && left % std::max(given, 1) == 0;
    left /= std::max(given, 1);
  }
  if (!divides || (left != 1 && std::ranges::count(ranks, 0) == 0)) {
    throw InvalidArgument(concat("a DistributedArray cannot have ", list_text(ranks),
                                 " ranks along its axes, as the area has ", size,
                                 ". Their product must be that; give 0 to let Transom choose"));
  }
  TRANSOM_MPI(MPI_Dims_create, size, static_cast<int>(ranks.size()), ranks.data());
}

}  // namespace

Distribution::Distribution(const WindowArea& area, std::span<const std::size_t> extents,
                           std::span<int> ranks)
    : dimensions(extents.size()) {
  require_same_on_all(*Access::inside(area), extents, ranks);
  if (!checked_product(extents)) {
    throw InvalidArgument(concat("a DistributedArray of ", extents_text(extents),
                                 " cells has a negative extent, or a size that overflows"));
  }
  choose_ranks(ranks, area.size());
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    axes[axis] = {extents[axis], static_cast<std::size_t>(ranks[axis])};
  }
}

std::size_t Distribution::size() const noexcept {
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < dimensions; ++axis) count *= axes[axis].cells();
  return count;
}

std::size_t Distribution::largest_block() const noexcept {
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < dimensions; ++axis) count *= axes[axis].extent(0);
  return count;
}

void Distribution::throw_beyond(const char* operation, const BufferBase* buffer,
                                std::span<const std::size_t> start,
                                std::span<const std::size_t> extent, std::size_t axis) const {
  const bool is_box = operation == std::string_view("box");
  throw InvalidArgument(concat(operation,
                               is_box ? concat(" of ", extents_text(extent), " from ") : " ",
                               list_text(start), " is beyond a distributed array whose axis ", axis,
                               " has ", axes[axis].cells(), " cells", buffer_note(buffer)));
}

}  // namespace transom::detail
