/// \file
/// Writes files so that no failure costs what they held before.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace transom::report {

/// Returns the plain file, existing or not, that `path` leads to through any symbolic links.
/// Returns nothing for a stream: a device, a pipe, or an open descriptor such as /dev/stdout.
[[nodiscard]] std::optional<std::filesystem::path> plain_file(const std::string& path);

/// Throws InvalidArgument if `write` would fail for lack of a folder or a permission.
void check_writable(const std::string& path);

/// Replaces a plain file only once the new one is complete and on the disk, and keeps its mode and
/// the symbolic links to it. Appends to a stream. Throws Error.
void write(const std::string& text, const std::string& path);

}  // namespace transom::report
