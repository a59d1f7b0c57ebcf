#pragma once

#include <transom/area/area.hpp>
#include <transom/area/placement.hpp>

#include <filesystem>

namespace transom {

/// For building a HostArea.
struct HostAreaOptions {
  /// With huge pages, each buffer takes whole ones.
  Pages pages = Pages::ordinary;

  /// If given, buffers are mappings of this file, which is created or lengthened as needed, and
  /// never cut. They follow each other in the order of their allocation, so a later run that
  /// allocates alike finds what this one wrote. What is new is zeroed.
  std::filesystem::path file{};
};

/// The host's memory, wherever the system puts it.
class HostArea final : public Area {
 public:
  /// Throws InvalidArgument if the file cannot be used, or is to have huge pages.
  explicit HostArea(const HostAreaOptions& options = {});
};

}  // namespace transom
