#include "core/memory/area_file.hpp"
#include "core/memory/file_layout.hpp"
#include "core/memory/pages.hpp"
#include "core/util/text.hpp"

#include <transom/area/host_area.hpp>
#include <transom/error.hpp>

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>

namespace transom {
namespace detail {
namespace {

class MallocSource final : public MemorySource {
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

class HugePageSource final : public MemorySource {
 public:
  explicit HugePageSource(Pages pages) : pages_(pages) {}

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    return map_pages(bytes, alignment, pages_).data();
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept override {
    unmap_pages(memory, bytes, pages_);
  }

 private:
  Pages pages_;
};

class FileSource final : public MemorySource {
 public:
  FileSource(const std::filesystem::path& path, bool headerless)
      : file_(path), layout_(FileLayout::of(file_, headerless)) {}

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    const std::scoped_lock lock(mutex_);
    const FileRange range = layout_->locate(bytes, alignment);
    const std::size_t lead = range.offset % page_size();
    const std::span room = reserve_pages(lead + bytes, alignment);
    try {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      if (mmap(room.data(), room.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
               file_.descriptor(), static_cast<off_t>(range.offset - lead)) == MAP_FAILED) {
        throw Error(concat("cannot map ", file_.name(), ": ", system_error_text(errno)));
      }
      layout_->commit(range);  // last, so that the file records no failed allocation
    } catch (...) {
      unmap_pages(room.data(), room.size(), Pages::ordinary);
      throw;
    }
    return room.data() + lead;
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept override {
    const std::size_t lead = address_of(memory) % page_size();
    if (msync(memory - lead, lead + bytes, MS_SYNC) != 0) {
      warn(concat("cannot write ", file_.name(), ": ", system_error_text(errno)));
    }
    unmap_pages(memory - lead, lead + bytes, Pages::ordinary);
  }

 private:
  AreaFile file_;
  std::mutex mutex_;
  std::unique_ptr<FileLayout> layout_;
};

std::shared_ptr<MemorySource> source_for(const HostAreaOptions& options) {
  check_pages(options.pages);
  if (options.headerless && options.file.empty())
    throw InvalidArgument("a host area is to be headerless, but was given no file");
  const bool is_ordinary = options.pages == Pages::ordinary;
  if (options.file.empty() && is_ordinary) return std::make_shared<MallocSource>();
  if (options.file.empty()) return std::make_shared<HugePageSource>(options.pages);
  if (is_ordinary) return std::make_shared<FileSource>(options.file, options.headerless);
  throw InvalidArgument(concat("the file \"", options.file.string(), "\" cannot have huge pages"));
}

}  // namespace
}  // namespace detail

HostArea::HostArea(const HostAreaOptions& options) : Area(detail::source_for(options)) {}

}  // namespace transom
