#pragma once

#include <transom/area/area.hpp>
#include <transom/area/placement.hpp>
#include <transom/export.hpp>

#include <filesystem>

namespace transom {

/// The options of a HostArea.
struct HostAreaOptions {
  /// With huge pages, each buffer is rounded up to whole ones.
  Pages pages = Pages::ordinary;

  /// If given, buffers are mapped from this file, which is created or extended as needed. A later
  /// run finds its data again by allocating the same sizes in the same order. The file records the
  /// sizes, and `allocate` throws InvalidArgument if one differs. A new buffer is zeroed, and
  /// adding it waits for the disk twice.
  std::filesystem::path file{};

  /// Whether the file holds only the buffers' bytes, whatever it begins with, as when other
  /// programs read it. Such a file records no sizes, so most mismatches go unnoticed. An existing
  /// file without a header is recognized even if this is not set.
  bool headerless = false;
};

/// Host memory, on whichever NUMA node the system chooses, or a mapped file.
class TRANSOM_EXPORT HostArea final : public Area {
 public:
  /// Throws InvalidArgument if the file cannot be opened, is truncated or damaged, has an unknown
  /// format, or is combined with huge pages. The file is then unchanged.
  explicit HostArea(const HostAreaOptions& options = {});
};

}  // namespace transom
