#pragma once

#include "core/util/files.hpp"
#include "mpi/comm/team.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace transom::detail {

/// A sparse file in memory that all ranks of a node have open. Unlike a window, it lets one rank
/// allocate shared memory, and any rank free it, without a collective. Any thread may call it.
class TRANSOM_EXPORT SharedFile {
 public:
  /// Whole pages of the file. No two extents ever overlap, so freeing one twice is harmless.
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;

    bool operator==(const Extent&) const = default;
  };

  struct Unmap {
    void operator()(std::byte* memory) const noexcept;

    std::size_t bytes;
  };
  /// It may outlive the file.
  using Mapping = std::unique_ptr<std::byte, Unmap>;

  /// An anonymous file takes no room in /dev/shm, but ranks can open it only if they see each
  /// other in /proc. The name of the other kind is removed once all have opened it.
  enum class Kind : bool { anonymous, named };

  /// Collective over the node. Null on all its ranks if any cannot open the file.
  [[nodiscard]] static std::shared_ptr<SharedFile> open(const Team& team, Kind kind);

  /// The same, of the first kind that works.
  [[nodiscard]] static std::shared_ptr<SharedFile> open(const Team& team) {
    auto file = open(team, Kind::anonymous);
    return file ? file : open(team, Kind::named);
  }

  /// At least `bytes`, backed by memory of this thread's NUMA node. Both throw OutOfMemory.
  [[nodiscard]] Extent allocate(std::size_t bytes);
  [[nodiscard]] Mapping map(const Extent& extent) const;

  /// Backs an extent that this rank has freed with memory again. Throws as `allocate` does.
  void reuse(const Extent& extent) const;

  /// These give the memory back to the system, even where it is still mapped.
  void free(const Extent& extent) const noexcept;
  void free_all() const noexcept;

  /// Whether its offsets have come halfway to this process's limit on the size of a file.
  [[nodiscard]] bool is_near_size_limit() const noexcept;

 private:
  SharedFile(Descriptor file, Kind kind);

  Descriptor file_;
  Kind kind_;
  Mapping first_page_;  // which counts the bytes that all ranks have ever allocated
};

}  // namespace transom::detail
