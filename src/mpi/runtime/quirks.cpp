#include "mpi/runtime/quirks.hpp"

#include "mpi/runtime/installation.hpp"

#include <array>
#include <charconv>
#include <utility>

namespace transom::detail::quirks {

Library Library::named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Family>, 2> prefixes{
      {{"Open MPI ", Family::open_mpi}, {"MPICH ", Family::mpich}}};
  for (const auto& [prefix, family] : prefixes) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    Library library{family};
    std::from_chars(name.begin(), name.end(), library.release);
    return library;
  }
  return {};
}

const Library& Library::running() {
  static const Library library = named(mpi_name());
  return library;
}

/// UCX sends up to about 18 KiB eagerly, so 16 KiB of data and their headers fit one message. Other
/// networks may stop at 16 KiB.
std::size_t eager_bytes() {
  static const std::size_t bytes = [] {
    const Library& library = Library::running();
    const bool is_mpich = library.family == Family::mpich;
    if (library.family == Family::open_mpi || (is_mpich && library.release >= 5))
      return most_eager_bytes;
    return is_mpich && is_mpich_over_ucx() ? 17 * kib : 15 * kib;
  }();
  return bytes;
}

bool executes_atomics_in_owners_calls() {
  static const bool does = Library::running().is(Family::mpich, 4) && is_mpich_over_ucx();
  return does;
}

WindowFaults::WindowFaults(const Library& library, const Setting& setting) {
  const auto is_by = [&](std::string_view component) {
    return setting.window_name.starts_with(component);
  };
  const bool is_open_mpi = library.family == Family::open_mpi;
  const bool is_newer_open_mpi = is_open_mpi && library.release >= 5;

  is_unsafe_for_threads = is_newer_open_mpi && is_by("ucx") && setting.is_thread_multiple;
  has_unsafe_atomics = is_unsafe_for_threads ||
                       (is_open_mpi && !is_newer_open_mpi && is_by("rdma") && setting.shares_node);
  botches_integers = !library.is_known() || (is_newer_open_mpi && is_by("rdma"));
  has_unsafe_local_flush = !library.is_known() || !is_open_mpi || is_by("pt2pt");
  has_blocking_calls = is_open_mpi;
  if (is_newer_open_mpi && is_by("rdma")) most_runs = 32;
}

}  // namespace transom::detail::quirks
