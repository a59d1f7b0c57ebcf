#include "mpi/area/collective_area.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail {

void CollectiveArea::throw_closed(const char* operation) const {
  throw InvalidState(concat(operation, " needs ", on_device ? "a device" : "an", " area that ",
                            closed_by_, " has already freed"));
}

void CollectiveArea::throw_no_rank(const char* operation, int peer,
                                   const BufferBase* buffer) const {
  throw InvalidArgument(concat(operation, " names rank ", peer, ", but the area has ranks 0 to ",
                               size - 1, buffer_note(buffer)));
}

}  // namespace transom::detail
