#include "core/memory/slabs.hpp"
#include "core/memory/sources.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/capture.hpp"
#include "cuda/runtime/runtime.hpp"

#include <transom/area/device_pool_area.hpp>
#include <transom/error.hpp>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>

namespace transom {
namespace detail::gpu {
namespace {

constexpr const char* pooling = "a device pool";

/// A freed block is pending until an event that follows its stream's work has happened. Only then
/// is it merged with adjacent free memory. Before that, the same stream can reuse it whole.
class Pool {
 public:
  Pool() : device_(current_device()) {}

  [[nodiscard]] int device() const noexcept { return device_; }

  std::byte* acquire(std::size_t bytes, std::size_t alignment, cudaStream_t stream) {
    const DeviceScope scope(device_);
    require_no_capture(stream, pooling);
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) spare_.push_back({{}, make_event()});

    std::optional<Slabs::Suballocation> piece = take_pending(bytes, alignment, stream);
    if (!piece) piece = slabs_.take(bytes, alignment);
    if (!piece) {
      reclaim([](const Block& block) { return has_happened(block.freed.get()); });
      piece = slabs_.take(bytes, alignment);
    }
    if (!piece) piece = slabs_.take_growing(bytes, alignment, [this] { reclaim_all(); });

    spare_.front().piece = *piece;
    spare_.front().thread = std::this_thread::get_id();
    live_.emplace(piece->address, spare_.begin());
    in_use_.splice(in_use_.end(), spare_, spare_.begin());
    return to_pointer(piece->address);
  }

  void release(std::byte* memory, cudaStream_t stream) noexcept {
    try {
      const DeviceScope scope(device_);
      require_no_capture(stream, "freeing a pool's buffer");
      const std::scoped_lock lock(mutex_);
      const auto block = live_.extract(address_of(memory)).mapped();
      // Another thread's default stream cannot be named, but the legacy stream follows it.
      const bool is_anothers =
          stream == cudaStreamPerThread && block->thread != std::this_thread::get_id();
      TRANSOM_CUDA(cudaEventRecord, block->freed.get(), is_anothers ? cudaStreamLegacy : stream);
      block->stream = stream;
      pending_.splice(pending_.end(), in_use_, block);
    } catch (const Error& error) {
      int device = 0;
      if (cudaGetDevice(&device) == cudaErrorCudartUnloading) return;  // the process is ending
      if (!has_warned_.exchange(true)) warn(concat(error.what(), ". Its block stays in use"));
    }
  }

  void trim() {
    const DeviceScope scope(device_);
    const std::scoped_lock lock(mutex_);
    reclaim_all();
    slabs_.free_empty();
  }

  std::size_t bytes_reserved() {
    const std::scoped_lock lock(mutex_);
    return slabs_.bytes();
  }

 private:
  struct Block {
    Slabs::Suballocation piece;
    Event freed;
    cudaStream_t stream = nullptr;
    std::thread::id thread{};
  };

  /// Reuses only the same stream's blocks, as another's would tie the two streams together. It
  /// still waits for the event, because the per-thread default streams share one handle.
  std::optional<Slabs::Suballocation> take_pending(std::size_t bytes, std::size_t alignment,
                                                   cudaStream_t stream) {
    constexpr std::size_t most_looked_at = 32;
    auto block = pending_.end();
    for (std::size_t i = 0; i < std::min(most_looked_at, pending_.size()); ++i) {
      const Slabs::Suballocation piece = (--block)->piece;
      const std::size_t room =
          address_of(slabs_.base(piece.slab)) + piece.offset + piece.bytes - piece.address;
      if (block->stream != stream || piece.address % alignment != 0 || room < bytes ||
          room > bytes + bytes / 4 + 256) {
        continue;
      }
      TRANSOM_CUDA(cudaStreamWaitEvent, stream, block->freed.get(), 0);
      spare_.splice(spare_.end(), pending_, block);
      return piece;
    }
    return std::nullopt;
  }

  template <class Predicate>
  void reclaim(Predicate is_unused) {
    for (auto next = pending_.begin(); next != pending_.end();) {
      const auto block = next++;
      if (!is_unused(*block)) continue;
      slabs_.release(block->piece);
      spare_.splice(spare_.end(), pending_, block);
    }
  }

  void reclaim_all() {
    reclaim([](const Block& block) {
      TRANSOM_CUDA(cudaEventSynchronize, block.freed.get());
      return true;
    });
  }

  int device_;
  std::mutex mutex_;
  Slabs slabs_ = device_slabs();
  std::list<Block> in_use_;
  std::list<Block> pending_;
  std::list<Block> spare_;  // kept for reuse of their events
  std::unordered_map<std::uintptr_t, std::list<Block>::iterator> live_;
  std::atomic<bool> has_warned_ = false;
};

class PoolOnStream final : public MemorySource {
 public:
  PoolOnStream(std::shared_ptr<Pool> shared, cudaStream_t stream)
      : pool(std::move(shared)), stream_(stream) {
    require_stream_of(pool->device(), stream, pooling);
  }

  std::byte* acquire(std::size_t bytes, std::size_t alignment) override {
    return pool->acquire(bytes, alignment, stream_);
  }

  void release(std::byte* memory, std::size_t /*bytes*/,
               std::size_t /*alignment*/) noexcept override {
    pool->release(memory, stream_);
  }

  [[nodiscard]] bool is_on_device() const noexcept override { return true; }

  const std::shared_ptr<Pool> pool;

 private:
  cudaStream_t stream_;
};

const std::shared_ptr<Pool>& pool_of(MemorySource& source) {
  return source_as<PoolOnStream>(source).pool;
}

}  // namespace
}  // namespace detail::gpu

using detail::gpu::pool_of;
using detail::gpu::PoolOnStream;
using detail::gpu::spelled_out;

DevicePoolArea::DevicePoolArea(cudaStream_t stream, detail::NullStream null)
    : Area(std::make_shared<PoolOnStream>(std::make_shared<detail::gpu::Pool>(),
                                          spelled_out(stream, null))) {}

Area DevicePoolArea::on(cudaStream_t stream, detail::NullStream null) const {
  return Area(std::make_shared<PoolOnStream>(pool_of(source()), spelled_out(stream, null)));
}

std::size_t DevicePoolArea::bytes_reserved() const { return pool_of(source())->bytes_reserved(); }

void DevicePoolArea::trim() { pool_of(source())->trim(); }

}  // namespace transom
