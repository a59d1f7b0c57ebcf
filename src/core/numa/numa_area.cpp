#include "core/memory/pages.hpp"
#include "core/memory/sources.hpp"
#include "core/numa/binding.hpp"

#include <transom/area/numa_area.hpp>
#include <transom/error.hpp>

#include <algorithm>

namespace transom {
namespace detail {
namespace {

class NumaSource final : public MemorySource {
 public:
  NumaSource(const Placement& placement, Pages pages)
      : binding(Topology::shared(), placement), pages_(pages) {
    check_pages(pages);
    unmap_pages(take(1, 1, Pages::ordinary), 1, Pages::ordinary);  // throws now if it is forbidden
  }

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    return take(bytes, alignment, pages_);
  }

  void release(std::byte* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept override {
    unmap_pages(memory, bytes, pages_);
  }

  const Binding binding;

 private:
  [[nodiscard]] std::byte* take(std::size_t bytes, std::size_t alignment, Pages pages) const {
    const std::span memory = map_pages(bytes, alignment, pages);
    try {
      binding.apply(memory);
    } catch (const Error&) {
      unmap_pages(memory.data(), bytes, pages);
      throw;
    }
    return memory.data();
  }

  Pages pages_;
};

}  // namespace
}  // namespace detail

NumaArea::NumaArea(const Placement& placement, Pages pages)
    : Area(std::make_shared<detail::NumaSource>(placement, pages)) {}

std::vector<unsigned> NumaArea::nodes() const {
  return detail::source_as<detail::NumaSource>(source()).binding.nodes();
}

std::vector<unsigned> NumaArea::locate(std::span<const std::byte> memory) const {
  if (memory.empty()) return {};
  if (std::ranges::count(live_buffers(), memory.data(), &LiveBuffer::address) == 0) {
    throw InvalidArgument("nodes_of was given a buffer of another area");
  }
  return detail::source_as<detail::NumaSource>(source()).binding.locate(memory);
}

}  // namespace transom
