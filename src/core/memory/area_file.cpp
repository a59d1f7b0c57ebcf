#include "core/memory/area_file.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace transom::detail {

AreaFile::AreaFile(const std::filesystem::path& path)
    : name_(concat("\"", path.string(), "\"")),
      file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) refuse(system_error_text(errno));
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    refuse("another area has it open");
  synchronous_ = Descriptor(open(path.c_str(), O_WRONLY | O_DSYNC | O_CLOEXEC));
  if (!synchronous_) refuse(system_error_text(errno));
}

std::size_t AreaFile::size() const {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) fail("find the size of", errno);
  return static_cast<std::size_t>(status.st_size);
}

std::span<std::byte> AreaFile::read(std::size_t offset, std::span<std::byte> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = pread(file_.get(), into.data() + done, into.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read", errno);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return into.first(done);
}

void AreaFile::write(std::size_t offset, std::span<const std::byte> data) const {
  if (!write_fully(synchronous_, offset, data)) fail("write", errno);
}

void AreaFile::resize(std::size_t bytes) const {
  if (ftruncate(file_.get(), static_cast<off_t>(bytes)) == 0) return;
  const int code = errno;
  fail(concat("set a size of ", bytes_text(bytes), " for"), code);
}

void AreaFile::reserve(std::size_t offset, std::size_t bytes) const {
  const int code =
      posix_fallocate(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(bytes));
  if (code != 0) fail(concat("add ", bytes_text(bytes), " to"), code);
}

void AreaFile::refuse(const std::string& why) const {
  throw InvalidArgument(concat("cannot map ", name_, ": ", why));
}

void AreaFile::fail(const std::string& action, int code) const {
  const std::string message = concat("cannot ", action, " ", name_, ": ", system_error_text(code));
  if (code == ENOSPC || code == EDQUOT || code == EFBIG || code == ENOMEM)
    throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace transom::detail
