#pragma once

#include "core/util/handle.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

namespace transom::detail {

struct TRANSOM_EXPORT DescriptorKind {
  static int null() noexcept { return -1; }
  static void free(int descriptor) noexcept;
};

using Descriptor = Handle<DescriptorKind>;

/// Repeats `pwrite` until all of `data` is written. Returns false, with `errno` set, if it fails.
[[nodiscard]] TRANSOM_EXPORT bool write_fully(const Descriptor& file, std::size_t offset,
                                              std::span<const std::byte> data) noexcept;

/// Reads the number after `key` at the start of a line, or the file's first if there is no key.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> read_number(
    const std::filesystem::path& file, std::string_view key = {});

}  // namespace transom::detail
