#include "core/arithmetic.hpp"
#include "core/buffer_checks.hpp"
#include "core/text.hpp"

#include <transom/area/area.hpp>
#include <transom/error.hpp>

#include <algorithm>
#include <bit>

namespace transom {
namespace {

constexpr std::size_t largest_alignment = 1024 * detail::mib;

std::string note_of(const BufferOptions& options) {
  return options.name.empty() ? "" : detail::concat(" (buffer \"", options.name, "\")");
}

}  // namespace

void detail::check_buffer(std::size_t count, std::size_t element_size,
                          const BufferOptions& options) {
  if (!checked_product({&count, 1}, element_size)) {
    throw InvalidArgument(concat("cannot allocate ", as_given(count), " elements of ", element_size,
                                 " bytes", note_of(options),
                                 ": the count is negative, or the size overflows"));
  }
  if (!std::has_single_bit(options.alignment) || options.alignment > largest_alignment) {
    throw InvalidArgument(concat("an alignment of ", as_given(options.alignment), note_of(options),
                                 " is not a power of two of at most ",
                                 bytes_text(largest_alignment)));
  }
}

Area::Area(std::shared_ptr<MemorySource> source) : source_(std::move(source)) {
  if (!source_) throw InvalidArgument("an area needs a memory source, but was given null");
}

MemorySource& Area::source() const {
  if (!source_) detail::throw_empty("area");
  return *source_;
}

detail::LocalBlock Area::allocate(std::size_t count, std::size_t element_size,
                                  std::size_t element_alignment, const BufferOptions& options) {
  MemorySource& from = source();
  detail::check_buffer(count, element_size, options);
  if (count == 0) return {};
  const std::size_t bytes = count * element_size;
  const std::size_t alignment =
      std::max({options.alignment, element_alignment, detail::cache_line});
  try {
    return {from.acquire(bytes, alignment), {source_, bytes, alignment}};
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(detail::concat(detail::without_prefix(error.what()), note_of(options)));
  }
}

}  // namespace transom
