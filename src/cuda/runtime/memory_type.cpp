#include "cuda/runtime/memory_type.hpp"

#include "core/util/text.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <map>
#include <mutex>

namespace transom::detail::gpu {
namespace {

PointerInfo examine_byte(std::uintptr_t address) {
  cudaPointerAttributes found{};
  TRANSOM_CUDA(cudaPointerGetAttributes, &found, to_pointer(address));
  if (found.type == cudaMemoryTypeDevice) return {MemoryType::device, found.device};
  if (found.type == cudaMemoryTypeManaged) return {MemoryType::device};
  const bool is_mapped =
      found.type == cudaMemoryTypeHost && address_of(found.devicePointer) == address;
  return {is_mapped ? MemoryType::pinned : MemoryType::pageable};
}

struct PinnedSegments final : Window::Extension {
  struct Share {
    Memory registration;
    MemoryType memory_type;
  };
  std::map<std::size_t, Share> by_node_rank;
};

/// A failure is no error: the system may limit pinned memory, or part may be pinned already.
PinnedSegments::Share pin(std::span<std::byte> share) {
  static std::atomic<bool> has_warned = false;
  try {
    Memory registration = register_host_memory(share);
    return {std::move(registration), examine_byte(address_of(share.data())).memory_type};
  } catch (const CudaError& error) {
    if (!has_warned.exchange(true)) {
      warn(concat("a window of ", bytes_text(share.size()), " cannot be pinned, so stream engines ",
                  "copy it by slow host callbacks: ", without_prefix(error.what()),
                  ". Check ulimit -l, and do not register the area's buffers yourself"));
    }
    return {Memory(), MemoryType::pageable};
  }
}

}  // namespace

PointerInfo examine(const CopyPlan::Bounds& range) {
  const PointerInfo first = examine_byte(range.low);
  if (first.memory_type == MemoryType::pageable) return first;
  const PointerInfo last = examine_byte(range.high - 1);
  if (last.memory_type == first.memory_type && last.device == first.device) return first;
  return {MemoryType::pageable, first.device};
}

MemoryType pin_share(const Window& window, std::size_t node_rank) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!window.extension()) window.extension() = std::make_unique<PinnedSegments>();
  auto& shares = static_cast<PinnedSegments&>(*window.extension()).by_node_rank;
  auto known = shares.find(node_rank);
  if (known == shares.end()) {
    known = shares.emplace(node_rank, pin(window.segment()->share(node_rank))).first;
  }
  return known->second.memory_type;
}

}  // namespace transom::detail::gpu
