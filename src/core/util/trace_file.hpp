#pragma once

#include "core/util/files.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace transom::detail::trace {

/// A file of Chrome's trace events that all processes of a job add to, under a lock. It is valid
/// JSON after every addition, so a job that is killed leaves one that opens.
///
/// A process that finds that no other has the file open empties it, which needs no communication.
class File {
 public:
  /// Throws InvalidArgument, also if the file holds anything but a trace.
  explicit File(std::string path);

  /// When the first process opened it, in nanoseconds of the system clock.
  [[nodiscard]] std::int64_t origin() const noexcept { return origin_; }

  /// Each event must begin with a comma. If it throws InvalidArgument, the file is unchanged.
  void append(std::string events);

 private:
  [[nodiscard]] bool lock(int command, short type, int byte) const noexcept;
  [[nodiscard]] bool write_at(std::int64_t offset, std::string_view text) const noexcept;
  void require(bool succeeded);

  std::string path_;
  Descriptor descriptor_;
  std::int64_t origin_ = 0;
};

[[nodiscard]] std::int64_t system_time() noexcept;

}  // namespace transom::detail::trace
