/// \file
/// Where the buffers of a HostArea lie in its file. docs/areas.md specifies the formats.
#pragma once

#include "core/memory/area_file.hpp"

#include <cstddef>
#include <memory>

namespace transom::detail {

/// One buffer's bytes in a file.
struct FileRange {
  std::size_t offset = 0;
  std::size_t bytes = 0;

  [[nodiscard]] std::size_t end() const noexcept { return offset + bytes; }
};

/// Goes through a file's buffers in the order of their allocation, and adds new ones after the
/// last. One thread at a time may use it.
class FileLayout {
 public:
  /// Reads the layout of `file`, which must outlive the result. Throws InvalidArgument if the file
  /// is truncated or damaged, or has an unknown format. It writes nothing.
  [[nodiscard]] static std::unique_ptr<FileLayout> of(const AreaFile& file, bool headerless);

  FileLayout() = default;
  FileLayout(const FileLayout&) = delete;
  FileLayout& operator=(const FileLayout&) = delete;
  virtual ~FileLayout() = default;

  /// Where the next buffer lies or will lie. It writes nothing. Throws InvalidArgument if the file
  /// holds another buffer there.
  [[nodiscard]] virtual FileRange locate(std::size_t bytes, std::size_t alignment) const = 0;

  /// Reserves disk space for the range that `locate` returned, and advances to the next buffer. If
  /// it throws, the file keeps the buffers that it had.
  virtual void commit(FileRange range) = 0;
};

}  // namespace transom::detail
