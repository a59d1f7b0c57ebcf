#pragma once

#include "mpi/area/area_impl.hpp"

#include <transom/area/buffer_options.hpp>
#include <transom/layout/detail/element_type.hpp>

#include <memory>

namespace transom::detail {

/// What one rank asks of a collective allocation.
struct AllocRequest {
  Collective collective;
  std::size_t count;
  std::size_t element_size;
  std::size_t element_alignment;
  BufferOptions options;
  const ElementType* type = &element_type_of<std::byte>;  ///< As for the library's own buffers.
};

/// What all ranks have asked for together.
struct AgreedSizes {
  MinMax bytes;
  std::size_t alignment;
};

/// Collective. Throws InvalidArgument on every rank if any order is wrong, or they do not match.
[[nodiscard]] AgreedSizes agree_on(AreaImpl& area, const AllocRequest& request);

/// Collective. Every rank's part.
[[nodiscard]] std::vector<RankExtent> gather_parts(AreaContext& context, Collective collective,
                                                   const RankExtent& own);

/// Collective. Two rounds of agreement in the usual case: one on the sizes, and one to say that the
/// memory is zeroed.
[[nodiscard]] std::shared_ptr<Allocation> allocate(const std::shared_ptr<AreaImpl>& area,
                                                   const AllocRequest& request);

/// The same for a buffer that the area, or an attachment, owns: it does not keep the area alive.
[[nodiscard]] std::shared_ptr<Allocation> allocate_within(const std::shared_ptr<AreaImpl>& area,
                                                          const AllocRequest& request);

/// Collective.
[[nodiscard]] std::shared_ptr<Allocation> expose(const std::shared_ptr<AreaImpl>& area,
                                                 const ViewDescriptor& memory,
                                                 const ElementType& type, std::string_view name);

/// Collective. A buffer of bytes for the area itself to own, or null if no rank wants any.
[[nodiscard]] std::shared_ptr<Allocation> reserve_heap(const std::shared_ptr<AreaImpl>& area,
                                                       std::size_t bytes);

}  // namespace transom::detail
