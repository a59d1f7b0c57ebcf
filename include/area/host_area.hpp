#pragma once

#include <transom/area/area.hpp>
#include <transom/area/placement.hpp>
#include <transom/export.hpp>

#include <filesystem>

namespace transom {

/// For building a HostArea.
struct HostAreaOptions {
  /// With huge pages, each buffer takes whole ones.
  Pages pages = Pages::ordinary;

  /// If given, buffers are mappings of this file, which is created or lengthened as needed. A
  /// later run that allocates the same sizes in the same order finds what this one wrote. The file
  /// records the sizes, and `allocate` throws InvalidArgument for another one. What is new is
  /// zeroed, and costs two writes that wait for the disk.
  std::filesystem::path file{};

  /// Takes the file as the buffers' bytes and nothing else, whatever it begins with, as when other
  /// programs read it. It then records no sizes, so most mismatches go unnoticed. An existing file
  /// without a header is recognized without this.
  bool headerless = false;
};

/// The host's memory, wherever the system puts it.
class TRANSOM_EXPORT HostArea final : public Area {
 public:
  /// Throws InvalidArgument if the file cannot be opened, was cut, is damaged, has an unknown
  /// format, or is to have huge pages. The file is then unchanged.
  explicit HostArea(const HostAreaOptions& options = {});
};

}  // namespace transom
