#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

namespace transom::test {

/// A path in the temporary folder, which is removed afterwards.
struct Scratch {
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove(path); }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("transom area " + std::to_string(getpid()));
};

}  // namespace transom::test
