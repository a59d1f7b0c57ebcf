#include "core/util/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <limits>
#include <string>

namespace transom::detail {

void DescriptorKind::free(int descriptor) noexcept { close(descriptor); }

bool write_fully(const Descriptor& file, std::size_t offset,
                 std::span<const std::byte> data) noexcept {
  for (std::size_t done = 0; done < data.size();) {
    const ssize_t count = pwrite(file.get(), data.data() + done, data.size() - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return true;
}

std::optional<std::size_t> read_number(const std::filesystem::path& file, std::string_view key) {
  std::ifstream in(file);
  for (std::string word; !key.empty() && in >> word && word != key;) {
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::size_t number = 0;
  return in >> number ? std::optional(number) : std::nullopt;
}

}  // namespace transom::detail
