#pragma once

#include <transom/area/placement.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <span>

namespace transom::detail {

[[nodiscard]] TRANSOM_EXPORT std::size_t page_size() noexcept;

/// Throws InvalidArgument if `pages` is none of the enumerators.
TRANSOM_EXPORT void check_pages(Pages pages);

/// Maps untouched memory in whole pages of that kind. Throws OutOfMemory.
[[nodiscard]] TRANSOM_EXPORT std::span<std::byte> map_pages(std::size_t bytes,
                                                            std::size_t alignment, Pages pages);

/// Reserves address space without using memory, so that something else can be mapped over it.
[[nodiscard]] TRANSOM_EXPORT std::span<std::byte> reserve_pages(std::size_t bytes,
                                                                std::size_t alignment);

TRANSOM_EXPORT void unmap_pages(std::byte* memory, std::size_t bytes, Pages pages) noexcept;

/// Throws Error if the system has no transparent huge pages.
TRANSOM_EXPORT void advise_huge_pages(std::span<std::byte> memory);

}  // namespace transom::detail
