#include "core/util/files.hpp"

#include <unistd.h>

#include <fstream>
#include <limits>
#include <string>

namespace transom::detail {

void DescriptorKind::free(int descriptor) noexcept { close(descriptor); }

std::optional<std::size_t> read_number(const std::filesystem::path& file, std::string_view key) {
  std::ifstream in(file);
  for (std::string word; !key.empty() && in >> word && word != key;) {
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::size_t number = 0;
  return in >> number ? std::optional(number) : std::nullopt;
}

}  // namespace transom::detail
