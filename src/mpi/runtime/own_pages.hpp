#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace transom::detail {

/// A rank's own share of a window, in a mapping that is not MPI's. It therefore stays at its
/// address when the window is freed, for the buffers that outlive their area.
class OwnPages {
 public:
  /// Maps new memory, for a rank that is alone on its node. Throws OutOfMemory.
  [[nodiscard]] static std::shared_ptr<OwnPages> allocate(std::size_t bytes, std::size_t alignment);

  /// Maps `shared`, which is whole pages of a shared mapping, a second time. Returns null where the
  /// system cannot do that, as under Valgrind.
  [[nodiscard]] static std::shared_ptr<OwnPages> mirror(std::span<std::byte> shared,
                                                        std::size_t alignment);

  explicit OwnPages(std::span<std::byte> memory) noexcept : memory_(memory) {}
  OwnPages(const OwnPages&) = delete;
  OwnPages& operator=(const OwnPages&) = delete;
  ~OwnPages();

  [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_; }

 private:
  std::span<std::byte> memory_;
};

/// While one lives, whole pages of private memory are replaced by shared ones, which can be
/// mirrored. Their contents are lost both times.
class SharedOverlay {
 public:
  /// Throws OutOfMemory.
  explicit SharedOverlay(std::span<std::byte> pages);
  SharedOverlay(const SharedOverlay&) = delete;
  SharedOverlay& operator=(const SharedOverlay&) = delete;
  ~SharedOverlay();

 private:
  std::span<std::byte> pages_;
};

/// Gives the whole pages within `memory` back to the system, for all processes that map them.
void discard_pages(std::span<std::byte> memory) noexcept;

}  // namespace transom::detail
