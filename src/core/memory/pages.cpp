#include "core/memory/pages.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace transom::detail {
namespace {

std::size_t size_of_page(Pages pages) {
  static const std::size_t transparent =
      read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").value_or(2 * mib);
  static const std::size_t reserved =
      read_number("/proc/meminfo", "Hugepagesize:").value_or(2048) * kib;
  return pages == Pages::ordinary        ? page_size()
         : pages == Pages::explicit_huge ? reserved
                                         : transparent;
}

void unmap(void* start, std::size_t bytes) noexcept {
  if (bytes > 0 && munmap(start, bytes) != 0) warn("munmap failed: " + system_error_text(errno));
}

std::span<std::byte> map_aligned(std::size_t bytes, std::size_t alignment, Pages pages,
                                 int access) {
  const bool is_reserved = pages == Pages::explicit_huge;
  const std::size_t page = size_of_page(pages);
  bytes = align_up(bytes, page);
  alignment = std::max(alignment, page);
  const std::size_t mapped = bytes + alignment - (is_reserved ? page : page_size());
  void* const start = mmap(nullptr, mapped, access,
                           MAP_PRIVATE | MAP_ANONYMOUS | (is_reserved ? MAP_HUGETLB : 0), -1, 0);
  if (start == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    throw OutOfMemory(
        concat("cannot map ", bytes_text(bytes), is_reserved ? " of huge pages: " : ": ",
               system_error_text(errno),
               is_reserved ? ". Raise vm.nr_hugepages, or take transparent ones" : ""));
  }
  const std::span memory(to_pointer(align_up(address_of(start), alignment)), bytes);
  const std::size_t before = address_of(memory.data()) - address_of(start);
  unmap(start, before);
  unmap(memory.data() + bytes, mapped - before - bytes);
  return memory;
}

}  // namespace

std::size_t page_size() noexcept {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

void check_pages(Pages pages) {
  if (pages <= Pages::explicit_huge) return;
  throw InvalidArgument(concat("there is no kind of page number ", static_cast<int>(pages)));
}

std::span<std::byte> reserve_pages(std::size_t bytes, std::size_t alignment) {
  return map_aligned(bytes, alignment, Pages::ordinary, PROT_NONE);
}

std::span<std::byte> map_pages(std::size_t bytes, std::size_t alignment, Pages pages) {
  const std::span memory = map_aligned(bytes, alignment, pages, PROT_READ | PROT_WRITE);
  try {
    if (pages == Pages::transparent_huge) advise_huge_pages(memory);
  } catch (const Error&) {
    unmap_pages(memory.data(), bytes, pages);
    throw;
  }
  return memory;
}

void unmap_pages(std::byte* memory, std::size_t bytes, Pages pages) noexcept {
  unmap(memory, align_up(bytes, size_of_page(pages)));
}

void advise_huge_pages(std::span<std::byte> memory) {
  if (memory.empty() || madvise(memory.data(), memory.size(), MADV_HUGEPAGE) == 0) return;
  throw Error("this system has no transparent huge pages: madvise failed: " +
              system_error_text(errno));
}

}  // namespace transom::detail
