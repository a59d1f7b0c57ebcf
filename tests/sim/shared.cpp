#include "sim/shared.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

namespace transom::sim {
namespace {

void require(bool holds, const char* call) {
  if (holds) return;
  std::perror(call);
  std::abort();
}

std::byte* map(std::size_t bytes, int protection, int flags, int file) {
  void* const memory = mmap(nullptr, bytes, protection, flags | MAP_NORESERVE, file, 0);
  require(memory != MAP_FAILED, "simulator: mmap");  // NOLINT(performance-no-int-to-ptr)
  return static_cast<std::byte*>(memory);
}

}  // namespace

std::size_t host_id() {
  std::array<char, 256> name{};
  require(gethostname(name.data(), name.size() - 1) == 0, "simulator: gethostname");
  return std::hash<std::string>()(name.data());
}

int make_file(std::size_t bytes) {
  const int file = memfd_create("simulated-gpu", MFD_CLOEXEC);
  require(file >= 0 && ftruncate(file, static_cast<off_t>(bytes)) == 0, "simulator: memfd");
  return file;
}

std::byte* map_file(int file, std::size_t bytes) {
  return map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file);
}

std::byte* map_peer_file(pid_t process, int file, std::size_t bytes) {
  const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(file);
  const int own = open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(own >= 0, path.c_str());
  std::byte* const memory = map_file(own, bytes);
  close(own);
  return memory;
}

std::byte* reserve_addresses(std::size_t bytes) {
  return map(bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

}  // namespace transom::sim
