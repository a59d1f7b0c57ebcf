#include "cuda/runtime/memory_type.hpp"

#include "cuda/runtime/runtime.hpp"

#include <map>
#include <mutex>

namespace transom::detail::gpu {
namespace {

Finding examine_byte(std::uintptr_t address) {
  cudaPointerAttributes found{};
  TRANSOM_CUDA(cudaPointerGetAttributes, &found, to_pointer(address));
  if (found.type == cudaMemoryTypeDevice) return {Residence::device, found.device};
  if (found.type == cudaMemoryTypeManaged) return {Residence::device};
  const bool is_mapped =
      found.type == cudaMemoryTypeHost && address_of(found.devicePointer) == address;
  return {is_mapped ? Residence::pinned : Residence::pageable};
}

struct PinnedShares final : Window::Annex {
  struct Share {
    Memory registration;
    Residence residence;
  };
  std::map<std::size_t, Share> by_neighbour;
};

/// A failure is no error: the system may limit pinned memory, or the application have pinned part.
PinnedShares::Share pin(std::span<std::byte> share) {
  Memory registration = memory_owner(cudaHostUnregister, "cudaHostUnregister");
  if (cudaHostRegister(share.data(), share.size(),
                       cudaHostRegisterPortable | cudaHostRegisterMapped) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return {Memory(), Residence::pageable};
  }
  registration.reset(share.data());
  return {std::move(registration), examine_byte(address_of(share.data())).residence};
}

}  // namespace

Finding examine(const CopyPlan::Bounds& range) {
  const Finding first = examine_byte(range.low);
  if (first.residence == Residence::pageable) return first;
  const Finding last = examine_byte(range.high - 1);
  if (last.residence == first.residence && last.device == first.device) return first;
  return {Residence::pageable, first.device};
}

Residence pin_share(const Window& window, std::size_t neighbour) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!window.annex()) window.annex() = std::make_unique<PinnedShares>();
  auto& shares = static_cast<PinnedShares&>(*window.annex()).by_neighbour;
  auto known = shares.find(neighbour);
  if (known == shares.end()) {
    known = shares.emplace(neighbour, pin(window.shares()->share(neighbour))).first;
  }
  return known->second.residence;
}

}  // namespace transom::detail::gpu
