#pragma once

#include <string>
#include <vector>

namespace transom::bench {

/// The flags of `transom bench`, as they were typed.
struct Options {
  std::vector<std::string> patterns;
  std::vector<std::string> sizes;
  std::string max_size;
  int rounds = 9;
  bool progress_thread = false;
  std::string json;
  std::string memory = "host";
  bool local = false;
  bool gates = false;
  bool cuda_aware = false;
  bool device_pointers = false;

  [[nodiscard]] bool is_on_device() const { return memory == "device"; }
};

}  // namespace transom::bench
