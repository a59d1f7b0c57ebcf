#include "core/arithmetic.hpp"
#include "core/files.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"

#include <transom/area/host_area.hpp>
#include <transom/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <mutex>

namespace transom {
namespace detail {
namespace {

class FromMalloc final : public MemorySource {
 public:
  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, bytes) == 0) return static_cast<std::byte*>(memory);
    throw OutOfMemory(concat("cannot allocate ", bytes_text(bytes), " of the host's memory"));
  }

  void release(std::byte* memory, std::size_t /*bytes*/,
               std::size_t /*alignment*/) noexcept override {
    std::free(memory);
  }
};

class FromHugePages final : public MemorySource {
 public:
  explicit FromHugePages(Pages pages) : pages_(pages) {}

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    return map_pages(bytes, alignment, pages_).data();
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept override {
    unmap_pages(memory, bytes, pages_);
  }

 private:
  Pages pages_;
};

/// The file is the buffers' bytes and nothing else. Each begins at the next multiple of 4 KiB, or
/// of its alignment if that is larger, whatever the machine's page size.
class FromFile final : public MemorySource {
 public:
  explicit FromFile(const std::filesystem::path& path)
      : name_(concat("\"", path.string(), "\"")),
        file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    const auto refuse = [&](const std::string& why) {
      throw InvalidArgument(concat("cannot map ", name_, ": ", why));
    };
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) refuse(system_error_text(errno));
    if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      refuse("another area has it open");
  }

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    const std::scoped_lock lock(mutex_);
    const std::size_t offset = align_up(end_, std::max(alignment, 4 * kib));
    const std::size_t lead = offset % page_size();
    const std::span room = reserve_pages(lead + bytes, alignment);
    try {
      reserve(offset, bytes);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (mmap(room.data(), room.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
               file_.get(), static_cast<off_t>(offset - lead)) == MAP_FAILED) {
        throw Error(concat("cannot map ", name_, ": ", system_error_text(errno)));
      }
    } catch (const Error&) {
      unmap_pages(room.data(), room.size(), Pages::ordinary);
      throw;
    }
    end_ = offset + bytes;
    return room.data() + lead;
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept override {
    const std::size_t lead = address_of(memory) % page_size();
    if (msync(memory - lead, lead + bytes, MS_SYNC) != 0) {
      warn(concat("cannot write ", name_, ": ", system_error_text(errno)));
    }
    unmap_pages(memory - lead, lead + bytes, Pages::ordinary);
  }

 private:
  /// Now, or a full disk would show as a SIGBUS at some later store.
  void reserve(std::size_t offset, std::size_t bytes) const {
    const off_t length = lseek(file_.get(), 0, SEEK_END);
    const int code =
        posix_fallocate(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(bytes));
    if (code == 0) return;
    const bool is_restored = length >= 0 && ftruncate(file_.get(), length) == 0;
    throw OutOfMemory(concat("cannot add ", bytes_text(bytes), " to ", name_, ": ",
                             system_error_text(code), is_restored ? "" : ". It may have grown"));
  }

  std::string name_;
  Descriptor file_;
  std::mutex mutex_;
  std::size_t end_ = 0;
};

std::shared_ptr<MemorySource> source_for(const HostAreaOptions& options) {
  check_pages(options.pages);
  const bool is_ordinary = options.pages == Pages::ordinary;
  if (options.file.empty() && is_ordinary) return std::make_shared<FromMalloc>();
  if (options.file.empty()) return std::make_shared<FromHugePages>(options.pages);
  if (is_ordinary) return std::make_shared<FromFile>(options.file);
  throw InvalidArgument(concat("the file \"", options.file.string(), "\" cannot have huge pages"));
}

}  // namespace
}  // namespace detail

HostArea::HostArea(const HostAreaOptions& options) : Area(detail::source_for(options)) {}

}  // namespace transom
