#include "mpi/runtime/node_memory.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <mpi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string_view>

namespace transom::detail {
namespace {

namespace fs = std::filesystem;

std::size_t minus(std::size_t a, std::size_t b) { return a - std::min(a, b); }

std::optional<MemoryLimit> shm_limit(std::size_t ranks, const fs::path& root) {
  if (ranks == 1) return std::nullopt;  // MPI gives a lone rank private memory
  const fs::path directory = shm_directory();
  std::error_code error;
  const fs::space_info space = fs::space(root / directory.relative_path(), error);
  if (error || space.capacity == 0) return std::nullopt;  // a capacity of 0 is no limit
  // MPI's own segments there are still filling up, and Open MPI wants a twentieth to spare.
  const std::size_t reserve = std::min<std::size_t>(space.capacity / 8, 4 * mib * ranks);
  const std::size_t usable = minus(space.available, reserve) / 20 * 19;
  return MemoryLimit{usable, concat(directory.string(), " has ", bytes_text(space.available),
                                    " free, of which MPI can use ", bytes_text(usable),
                                    ". In a container, raise --shm-size")};
}

std::optional<MemoryLimit> ram_limit(const fs::path& root) {
  const auto available = read_number(root / "proc/meminfo", "MemAvailable:");
  if (!available) return std::nullopt;
  const std::size_t swap = read_number(root / "proc/meminfo", "SwapFree:").value_or(0);
  const std::size_t bytes = (*available + swap) * kib;
  return MemoryLimit{bytes, concat("it has ", bytes_text(bytes), " of memory available")};
}

/// The files of one version of Linux's control groups.
struct CgroupFiles {
  std::string_view controller;
  const char* mount;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> reclaimable;
};

constexpr std::array cgroup_versions{
    CgroupFiles{
        "::", "sys/fs/cgroup", "memory.max", "memory.current", {"active_file", "inactive_file"}},
    CgroupFiles{":memory:",
                "sys/fs/cgroup/memory",
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                {"total_active_file", "total_inactive_file"}}};

std::optional<MemoryLimit> cgroup_limit(const fs::path& directory, const CgroupFiles& files) {
  const auto limit = read_number(directory / files.limit);
  if (!limit) return std::nullopt;
  std::size_t used = read_number(directory / files.usage).value_or(0);
  for (const char* key : files.reclaimable) {
    used = minus(used, read_number(directory / "memory.stat", key).value_or(0));
  }
  const std::size_t bytes = minus(*limit, used);
  return MemoryLimit{
      bytes, concat("the job has ", bytes_text(bytes), " left of its limit of ", bytes_text(*limit),
                    ". Ask the scheduler or container for more")};
}

std::optional<MemoryLimit> address_space_limit(const fs::path& root) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  const std::size_t used = read_number(root / "proc/self/statm").value_or(0) * page_size();
  const std::size_t bytes = minus(limit.rlim_cur, used + 16 * mib);
  return MemoryLimit{bytes, concat("each rank maps all of it, and has ", bytes_text(bytes),
                                   " of address space left. Raise ulimit -v")};
}

}  // namespace

fs::path shm_directory() {
#ifdef OPEN_MPI
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment is never written
  if (const char* moved = std::getenv("OMPI_MCA_osc_sm_backing_directory")) return moved;
#endif
  return "/dev/shm";
}

MemoryLimit memory_limit_for_window(std::size_t ranks, const fs::path& root) {
  MemoryLimit tightest{std::size_t{1} << 46U, "no address space is that large"};
  const auto consider = [&](const std::optional<MemoryLimit>& limit) {
    if (limit && limit->bytes < tightest.bytes) tightest = *limit;
  };
  consider(shm_limit(ranks, root));
  consider(ram_limit(root));
  consider(address_space_limit(root));

  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupFiles& files : cgroup_versions) {
      const std::size_t found = line.find(files.controller);
      if (found == std::string::npos) continue;
      fs::path directory = root / files.mount;
      consider(cgroup_limit(directory, files));
      for (const fs::path& part :
           fs::path(line.substr(found + files.controller.size())).relative_path()) {
        consider(cgroup_limit(directory /= part, files));
      }
    }
  }
  return tightest;
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

void commit(std::span<std::byte> pages) {
#ifdef __linux__
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  int result = 0;
  do {
    result = madvise(pages.data(), pages.size(), populate_write);
  } while (result != 0 && errno == EINTR);
  if (result == 0) return;
  if (errno == EFAULT || errno == ENOMEM) {
    throw OutOfMemory(concat("cannot allocate ", bytes_text(pages.size()), " on host ", host_name(),
                             ": something else has just taken the room in /dev/shm or in memory"));
  }
#endif
  for (std::size_t at = 0; at < pages.size(); at += page_size()) {
    *static_cast<volatile std::byte*>(&pages[at]) = std::byte{0};
  }
}

}  // namespace transom::detail
