#pragma once

#include "mpi/area/area_impl.hpp"

#include <transom/area/buffer_options.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/element_type.hpp>

#include <functional>
#include <memory>

namespace transom::detail {

/// What one rank asks of a collective allocation.
struct AllocRequest {
  CallName collective;
  std::size_t count;
  std::size_t element_size;
  std::size_t element_alignment;
  BufferOptions options;
  const ElementType* type = &element_type_of<std::byte>;  ///< The library's buffers hold bytes.

  [[nodiscard]] std::size_t bytes() const noexcept { return count * element_size; }
};

/// The least and most bytes, and the strictest alignment, that any rank has asked for.
struct AgreedSizes {
  MinMax bytes;
  std::size_t alignment;
};

/// Throws InvalidArgument unless `expose` was given contiguous memory that is in no buffer.
TRANSOM_EXPORT void check_own_array(const ViewDescriptor& memory);

// Every collective allocation, of any kind of memory, takes these three steps.

/// Collective. Throws InvalidArgument on every rank if the requests do not match, or if `check`
/// throws that on any rank. By default it checks the count and the options.
TRANSOM_EXPORT AgreedSizes agree_on_sizes(AreaImpl& area, const AllocRequest& request,
                                          const std::function<void()>& check = {});

/// Describes this rank's part in `made`. `owner` is the host area, or a device area built on it,
/// and `slot` is the part's entry in the owner's DeferredFreeTable.
TRANSOM_EXPORT void initialize(Allocation& made, const AllocRequest& request,
                               const std::shared_ptr<AreaImpl>& host, const CollectiveArea& owner,
                               std::size_t slot, std::size_t offset);

/// Collective, and a barrier. Tells `made` each rank's offset and count. That takes a gather of two
/// words a rank if the offsets differ, of one if only the counts do, and otherwise none.
TRANSOM_EXPORT void gather_extents(AreaContext& context, const AllocRequest& request,
                                   Allocation& made);

/// The second step, for a block of one of the area's windows.
[[nodiscard]] std::shared_ptr<Allocation> make_allocation(const std::shared_ptr<AreaImpl>& area,
                                                          const AllocRequest& request,
                                                          const WindowPool::Block& block);

/// Collective. It usually costs an allreduce of the sizes, and a barrier after zeroing the memory.
[[nodiscard]] std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaImpl>& area,
                                                   const AllocRequest& request);

/// The same for a buffer that the area, or an extension, owns: it does not keep the area alive.
[[nodiscard]] TRANSOM_EXPORT std::shared_ptr<Allocation> allocate_within(
    const std::shared_ptr<AreaImpl>& area, const AllocRequest& request);

}  // namespace transom::detail
