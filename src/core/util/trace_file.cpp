#include "core/util/trace_file.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <utility>

namespace transom::detail::trace {
namespace {

constexpr std::string_view opening = R"({"origin_ns":")";
constexpr std::string_view closing = "\n]}\n";

/// Two bytes of the file serve as locks. A process locks the first while it writes, and holds a
/// shared lock on the second for as long as it has the file open.
enum LockedByte : int { writer_lock, open_lock };

}  // namespace

std::int64_t system_time() noexcept {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

File::File(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  require(static_cast<bool>(descriptor_));

  require(lock(F_SETLKW, F_WRLCK, writer_lock));
  std::array<char, opening.size() + 20> start{};
  const ssize_t length = pread(descriptor_.get(), start.data(), start.size(), 0);
  require(length >= 0);
  if (length > 0 && std::string_view(start.data(), opening.size()) != opening) {
    throw InvalidArgument(
        concat("TRANSOM_TRACE names \"", path_, "\", which holds something other ",
               "than a trace of Transom. Remove that file, or choose another name"));
  }
  if (lock(F_SETLK, F_WRLCK, open_lock)) {
    origin_ = system_time();
    require(ftruncate(descriptor_.get(), 0) == 0);
    require(write_at(0, concat(opening, origin_, R"(","displayTimeUnit":"ns","traceEvents":[)",
                               R"({"ph":"M","name":"transom"})", closing)));
  } else {
    std::from_chars(start.begin() + opening.size(), start.end(), origin_);
  }
  require(lock(F_SETLK, F_RDLCK, open_lock) && lock(F_SETLK, F_UNLCK, writer_lock));
}

void File::append(std::string events) {
  require(lock(F_SETLKW, F_WRLCK, writer_lock));
  const off_t end = lseek(descriptor_.get(), -static_cast<off_t>(closing.size()), SEEK_END);
  const bool is_written = end >= 0 && write_at(end, events.append(closing));
  const int cause = errno;
  if (!is_written && end >= 0 && ftruncate(descriptor_.get(), end) == 0) {
    static_cast<void>(write_at(end, closing));
  }
  require(lock(F_SETLK, F_UNLCK, writer_lock));
  errno = cause;
  require(is_written);
}

bool File::lock(int command, short type, int byte) const noexcept {
  struct flock range {};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  while (fcntl(descriptor_.get(), command, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool File::write_at(std::int64_t offset, std::string_view text) const noexcept {
  return write_fully(descriptor_, static_cast<std::size_t>(offset), std::as_bytes(std::span(text)));
}

/// On failure it closes the file, because other ranks may be waiting for its lock.
void File::require(bool succeeded) {
  if (succeeded) return;
  const std::string cause = system_error_text(errno);
  descriptor_ = {};
  throw InvalidArgument(concat("TRANSOM_TRACE names \"", path_, "\", which cannot be written: ",
                               cause, ". It takes a plain file, on a file system with locks"));
}

}  // namespace transom::detail::trace
