/// \file
/// The file behind a HostArea.
#pragma once

#include "core/util/files.hpp"

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace transom::detail {

/// A regular file, which is created if need be, and locked against other areas. Every error names
/// it. A lack of room throws OutOfMemory, and another failure of the system's throws Error.
class AreaFile {
 public:
  /// Throws InvalidArgument if the file cannot be opened, or another area has it.
  explicit AreaFile(const std::filesystem::path& path);

  /// The path, in quotes.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] int descriptor() const noexcept { return file_.get(); }
  [[nodiscard]] std::size_t size() const;

  /// Fills `into` as far as the file goes, and returns that part.
  std::span<std::byte> read(std::size_t offset, std::span<std::byte> into) const;

  /// Returns when `data` and the file's size are on the disk. It waits for no mapped buffer.
  void write(std::size_t offset, std::span<const std::byte> data) const;

  /// What is added is zeroed.
  void resize(std::size_t bytes) const;

  /// Takes the disk space for a range now, or a full disk would show as a SIGBUS at a later store.
  void reserve(std::size_t offset, std::size_t bytes) const;

  /// Throws InvalidArgument.
  [[noreturn]] void refuse(const std::string& why) const;

 private:
  [[noreturn]] void fail(const std::string& action, int code) const;

  std::string name_;
  Descriptor file_;
  /// Not for `reserve`, which on some file systems writes a byte to each block.
  Descriptor synchronous_;
};

}  // namespace transom::detail
