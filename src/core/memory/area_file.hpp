#pragma once

#include "core/util/files.hpp"

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace transom::detail {

/// The regular file behind a HostArea, created if necessary and locked against other areas. Every
/// error names it. A lack of space throws OutOfMemory, and any other failed call throws Error.
class AreaFile {
 public:
  /// Throws InvalidArgument if the file cannot be opened, or another area has locked it.
  explicit AreaFile(const std::filesystem::path& path);

  /// The path, in quotes.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] int descriptor() const noexcept { return file_.get(); }
  [[nodiscard]] std::size_t size() const;

  /// Fills `into` as far as the file goes, and returns that part.
  std::span<std::byte> read(std::size_t offset, std::span<std::byte> into) const;

  /// Returns once `data` and the file's size are on the disk. It does not sync the mapped buffers.
  void write(std::size_t offset, std::span<const std::byte> data) const;

  /// Any added bytes are zero.
  void resize(std::size_t bytes) const;

  /// Allocates the disk space for a range now, or a full disk would raise SIGBUS at a later store.
  void reserve(std::size_t offset, std::size_t bytes) const;

  /// Throws InvalidArgument.
  [[noreturn]] void refuse(const std::string& why) const;

 private:
  [[noreturn]] void fail(const std::string& action, int code) const;

  std::string name_;
  Descriptor file_;
  /// Opened with O_DSYNC. `reserve` avoids it, as on some file systems that writes to each block.
  Descriptor synchronous_;
};

}  // namespace transom::detail
