#include "mpi/comm/shared_file.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace transom::detail {
namespace {

using FileStatus = struct stat;

/// Where the node's first rank has made the file.
struct FileAddress {
  std::array<char, 256> path{};
  dev_t device = 0;
  ino_t inode = 0;
};

Descriptor create_file(SharedFile::Kind kind, FileAddress& address) {
  const auto set_path = [&](const std::string& path) {
    path.copy(address.path.data(), address.path.size() - 1);
  };
  Descriptor file;
  if (kind == SharedFile::Kind::anonymous) {
    file = Descriptor(memfd_create("transom-messages", MFD_CLOEXEC));
    set_path(concat("/proc/", getpid(), "/fd/", file.get()));
  } else {
    set_path(shm_directory() / "transom-messages.XXXXXX");
    file = Descriptor(mkostemp(address.path.data(), O_CLOEXEC));
  }
  if (FileStatus status{}; file && fstat(file.get(), &status) == 0) {
    address.device = status.st_dev;
    address.inode = status.st_ino;
  }
  return file;
}

/// In another container the path may lead to some other file, which must not be opened.
Descriptor open_file(const FileAddress& address) {
  FileStatus status{};
  const bool is_same = stat(address.path.data(), &status) == 0 && status.st_dev == address.device &&
                       status.st_ino == address.inode;
  return is_same ? Descriptor(open(address.path.data(), O_RDWR | O_CLOEXEC)) : Descriptor();
}

/// Exceeding this limit would end the process with SIGXFSZ.
std::uint64_t file_size_limit() noexcept {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

[[noreturn]] void throw_no_memory(std::size_t bytes, const std::string& why) {
  throw OutOfMemory(concat("cannot allocate ", bytes_text(bytes),
                           " for messages between the ranks of host ", host_name(), ": ", why));
}

void back_with_memory(int file, SharedFile::Kind kind, const SharedFile::Extent& extent) {
  if (extent.offset + extent.bytes > file_size_limit()) {
    throw_no_memory(extent.bytes, "the size of a file is limited. Raise ulimit -f");
  }
  int error = 0;
  do {
    error =
        posix_fallocate(file, static_cast<off_t>(extent.offset), static_cast<off_t>(extent.bytes));
  } while (error == EINTR);
  if (error == 0) return;
  throw_no_memory(extent.bytes, error == ENOSPC && kind == SharedFile::Kind::named
                                    ? concat(shm_directory().string(),
                                             " is full. In a container, raise --shm-size")
                                    : system_error_text(error));
}

std::atomic<std::uint64_t>& counter_in(const SharedFile::Mapping& page) noexcept {
  return *reinterpret_cast<std::atomic<std::uint64_t>*>(page.get());
}

}  // namespace

void SharedFile::Unmap::operator()(std::byte* memory) const noexcept { munmap(memory, bytes); }

std::shared_ptr<SharedFile> SharedFile::open(const Team& team, Kind kind) {
  FileAddress address;
  Descriptor file = team.node_rank() == 0 ? create_file(kind, address) : Descriptor();
  const bool has_named_it = file && kind == Kind::named;
  address = gather_on_node(team, address).front();
  if (team.node_rank() != 0) file = open_file(address);

  std::shared_ptr<SharedFile> opened;
  try {
    if (file) opened = std::make_shared<SharedFile>(SharedFile(std::move(file), kind));
  } catch (const OutOfMemory&) {  // the other ranks learn of it below
  }
  const bool have_all = std::ranges::min(gather_on_node(team, opened ? 1 : 0)) != 0;
  if (has_named_it) unlink(address.path.data());
  return have_all ? opened : nullptr;
}

SharedFile::SharedFile(Descriptor file, Kind kind) : file_(std::move(file)), kind_(kind) {
  const Extent page{0, page_size()};
  back_with_memory(file_.get(), kind_, page);
  first_page_ = map(page);
}

SharedFile::Extent SharedFile::allocate(std::size_t bytes) {
  bytes = align_up(bytes, page_size());
  const Extent extent{page_size() + counter_in(first_page_).fetch_add(bytes), bytes};
  back_with_memory(file_.get(), kind_, extent);
  return extent;
}

void SharedFile::reuse(const Extent& extent) const { back_with_memory(file_.get(), kind_, extent); }

SharedFile::Mapping SharedFile::map(const Extent& extent) const {
  if (extent.bytes == 0) return {};
  void* const memory =
      mmap(nullptr, extent.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.get(),
           static_cast<off_t>(extent.offset));
  if (memory == MAP_FAILED) {
    throw_no_memory(extent.bytes, concat("mmap failed: ", system_error_text(errno)));
  }
  return {static_cast<std::byte*>(memory), Unmap{extent.bytes}};
}

/// A failure is ignored, as the memory is freed anyway when the file is closed.
void SharedFile::free(const Extent& extent) const noexcept {
  if (extent.bytes == 0) return;
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(extent.offset), static_cast<off_t>(extent.bytes));
}

void SharedFile::free_all() const noexcept { free({page_size(), counter_in(first_page_).load()}); }

bool SharedFile::is_near_size_limit() const noexcept {
  return counter_in(first_page_).load() > file_size_limit() / 2;
}

}  // namespace transom::detail
