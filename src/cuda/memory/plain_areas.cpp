// The areas that make one CUDA allocation for each buffer.
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/area/device_area.hpp>
#include <transom/area/managed_area.hpp>
#include <transom/area/pinned_area.hpp>
#include <transom/error.hpp>

#include <mutex>
#include <unordered_map>

namespace transom {
namespace detail::gpu {
namespace {

/// The alignment that all three of CUDA's allocators guarantee.
constexpr std::size_t natural_alignment = 256;

class PlainSource final : public MemorySource {
 public:
  using Allocate = Memory (*)(std::size_t);

  PlainSource(Allocate allocate, int device) : allocate_(allocate), device_(device) {
    if (const int count = device_count(); device < 0 || device >= count) {
      throw CudaError(concat("there is no device ", device, ": this process sees ", count));
    }
  }

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    const DeviceScope scope(device_);
    Memory block = allocate_(bytes + (alignment > natural_alignment ? alignment : 0));
    std::byte* const first = to_pointer(align_up(address_of(block.get()), alignment));
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(first, std::move(block));
    return first;
  }

  void release(std::byte* memory, std::size_t /*bytes*/,
               std::size_t /*alignment*/) noexcept override {
    std::unique_lock lock(mutex_);
    const auto block = blocks_.extract(memory);
    lock.unlock();  // as freeing may wait for the device
  }

  [[nodiscard]] bool is_on_device() const noexcept override { return allocate_ == allocate_device; }

 private:
  Allocate allocate_;
  int device_;
  std::mutex mutex_;
  std::unordered_map<std::byte*, Memory> blocks_;
};

}  // namespace
}  // namespace detail::gpu

using detail::gpu::current_device;
using detail::gpu::PlainSource;

DeviceArea::DeviceArea() : DeviceArea(current_device()) {}

DeviceArea::DeviceArea(int device)
    : Area(std::make_shared<PlainSource>(detail::gpu::allocate_device, device)) {}

PinnedArea::PinnedArea()
    : Area(std::make_shared<PlainSource>(detail::gpu::allocate_pinned, current_device())) {}

ManagedArea::ManagedArea()
    : Area(std::make_shared<PlainSource>(detail::gpu::allocate_managed, current_device())) {}

}  // namespace transom
