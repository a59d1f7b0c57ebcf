/// \file
/// How much memory this node can really give. MPI grants windows beyond it, and then hangs or dies
/// of SIGBUS.
#pragma once

#include "core/memory/pages.hpp"

#include <transom/export.hpp>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace transom::detail {

/// Where MPI keeps the memory of shared windows.
[[nodiscard]] TRANSOM_EXPORT std::filesystem::path shm_directory();

/// The tightest of the limits on new shared memory.
struct MemoryLimit {
  std::size_t bytes;
  std::string limit;  ///< What that limit is, and how to raise it.
};

/// The limit for a window that `ranks` processes of this node share. Tests give another `root` for
/// /proc, /sys and /dev/shm.
[[nodiscard]] TRANSOM_EXPORT MemoryLimit
memory_limit_for_window(std::size_t ranks, const std::filesystem::path& root = "/");

[[nodiscard]] TRANSOM_EXPORT std::string host_name();

/// Backs whole pages with memory now, on this thread's NUMA node, so that no later touch can fail
/// and every later `memory_limit_for_window`, in any process, counts them. Throws OutOfMemory.
void commit(std::span<std::byte> pages);

}  // namespace transom::detail
