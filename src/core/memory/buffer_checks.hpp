#pragma once

#include <transom/area/buffer_options.hpp>
#include <transom/export.hpp>

#include <cstddef>

namespace transom::detail {

/// Throws InvalidArgument if no area could allocate such a buffer.
TRANSOM_EXPORT void check_buffer(std::size_t count, std::size_t element_size,
                                 const BufferOptions& options);

}  // namespace transom::detail
