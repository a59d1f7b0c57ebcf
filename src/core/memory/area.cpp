#include "core/memory/allocation_table.hpp"
#include "core/memory/buffer_checks.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/area/area.hpp>
#include <transom/error.hpp>

#include <algorithm>
#include <bit>

namespace transom {

void detail::check_buffer(std::size_t count, std::size_t element_size,
                          const BufferOptions& options) {
  if (!checked_product({&count, 1}, element_size)) {
    throw InvalidArgument(concat("cannot allocate ", as_given(count), " elements of ", element_size,
                                 " bytes", buffer_note(options.name),
                                 ": the count is negative, or the size overflows"));
  }
  if (!std::has_single_bit(options.alignment) || options.alignment > largest_alignment) {
    throw InvalidArgument(concat("an alignment of ", as_given(options.alignment),
                                 buffer_note(options.name), " is not a power of two of at most ",
                                 bytes_text(largest_alignment)));
  }
}

Area::Area(std::shared_ptr<MemorySource> source) {
  if (!source) throw InvalidArgument("an area needs a memory source, but was given null");
  table_ = detail::AllocationTable::open(std::move(source));
}

AreaStatistics Area::statistics() const { return inside()->statistics(); }

std::vector<LiveBuffer> Area::live_buffers() const { return inside()->live_buffers(); }

std::pmr::memory_resource* Area::resource() const {
  if (!source().is_on_device()) return table_.get();
  throw InvalidState("device memory has no resource, as containers touch theirs from the host");
}

MemorySource& Area::source() const { return inside()->source(); }

const std::shared_ptr<detail::AllocationTable>& Area::inside() const {
  if (!table_) detail::throw_empty("area");
  return table_;
}

detail::AllocationPtr Area::allocate_record(std::size_t count, std::size_t element_size,
                                            std::size_t element_alignment,
                                            const BufferOptions& options) {
  detail::AllocationTable& table = *inside();
  detail::check_buffer(count, element_size, options);
  if (count == 0) return {};
  const std::size_t alignment =
      std::max({options.alignment, element_alignment, detail::cache_line});
  try {
    return table.allocate_record(count * element_size, alignment, options.name);
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(
        detail::concat(detail::without_prefix(error.what()), detail::buffer_note(options.name)));
  }
}

}  // namespace transom
