/// \file
/// The system's files.
#pragma once

#include "core/util/handle.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

namespace transom::detail {

struct TRANSOM_EXPORT DescriptorKind {
  static int null() noexcept { return -1; }
  static void free(int descriptor) noexcept;
};

using Descriptor = Handle<DescriptorKind>;

/// Reads the number after `key` at the start of a line, or the file's first if there is no key.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> read_number(
    const std::filesystem::path& file, std::string_view key = {});

}  // namespace transom::detail
