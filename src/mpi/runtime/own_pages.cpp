#include "mpi/runtime/own_pages.hpp"

#include "core/memory/pages.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace transom::detail {
namespace {

bool map_over(std::span<std::byte> pages, int sharing) noexcept {
  return mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
              sharing | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == pages.data();
}

}  // namespace

std::shared_ptr<OwnPages> OwnPages::allocate(std::size_t bytes, std::size_t alignment) {
  return std::make_shared<OwnPages>(map_pages(bytes, alignment, Pages::ordinary));
}

/// This makes the system call directly, as UCX's wrapper of `mremap` loses the last argument.
std::shared_ptr<OwnPages> OwnPages::mirror(std::span<std::byte> shared, std::size_t alignment) {
  auto pages = std::make_shared<OwnPages>(reserve_pages(shared.size(), alignment));
  const bool is_mapped = syscall(SYS_mremap, shared.data(), 0, shared.size(),
                                 MREMAP_MAYMOVE | MREMAP_FIXED, pages->memory().data()) != -1;
  return is_mapped ? pages : nullptr;
}

/// The node's shares are one file, which would otherwise last until all its ranks have unmapped it.
OwnPages::~OwnPages() {
  discard_pages(memory_);
  unmap_pages(memory_.data(), memory_.size(), Pages::ordinary);
}

SharedOverlay::SharedOverlay(std::span<std::byte> pages) : pages_(pages) {
  if (map_over(pages, MAP_SHARED)) return;
  throw OutOfMemory(
      concat("cannot map ", bytes_text(pages.size()), ": ", system_error_text(errno)));
}

SharedOverlay::~SharedOverlay() {
  if (!map_over(pages_, MAP_PRIVATE)) warn("mmap failed: " + system_error_text(errno));
}

void discard_pages(std::span<std::byte> memory) noexcept {
  const std::uintptr_t first = align_up(address_of(memory.data()), page_size());
  const std::uintptr_t end =
      (address_of(memory.data()) + memory.size()) / page_size() * page_size();
  if (first >= end) return;
  // MADV_REMOVE frees shared pages, and MADV_DONTNEED private ones. What neither frees, such as
  // locked pages, is freed when it is unmapped.
  if (madvise(to_pointer(first), end - first, MADV_REMOVE) != 0) {
    static_cast<void>(madvise(to_pointer(first), end - first, MADV_DONTNEED));
  }
}

}  // namespace transom::detail
